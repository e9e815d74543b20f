// Package eosproc embeds a topology's stages in a Go service: see Load. Handlers are written with package
// processor, and package cli makes a binary of them with every command.
package eosproc

import _ "embed"

// ExampleTopology is the repository's topology.yaml: order events, put in order and checked against their life cycle.
//
//go:embed topology.yaml
var ExampleTopology []byte
