// Package simulation runs the real engine, from a seed, against a fake broker, a faulty network and
// crashing disks, all on a fake clock. Package model judges what was committed.
//
// The simulator is all test files, so that none of it can reach a binary. docs/simulation.md is its manual.
// Read world_test.go first, and then script_test.go, which is the simplest play.
package simulation
