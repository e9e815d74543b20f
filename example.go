// Package eosproc holds the files that the binary carries with it. The engine's API is in the packages
// processor, topology and cli.
package eosproc

import _ "embed"

// ExampleTopology is the repository's topology.yaml: order events, put in order and checked against their life cycle.
//
//go:embed topology.yaml
var ExampleTopology []byte
