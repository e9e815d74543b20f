// Command eosproc runs exactly-once, key-ordered Kafka topologies.
package main

import "github.com/eosproc/eosproc/cli"

func main() { cli.Main() }
