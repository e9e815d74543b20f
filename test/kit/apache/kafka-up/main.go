// Command kafka-up runs Apache Kafka on loopback until it is interrupted. It is `make kafka`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/eosproc/eosproc/test/kit/apache"
)

func main() {
	var options apache.Options
	flag.StringVar(&options.Version, "version", apache.DefaultVersion, "Kafka version")
	flag.IntVar(&options.Brokers, "brokers", 1, "number of brokers")
	flag.IntVar(&options.Port, "port", 9092, "port of the first broker; 0 for free ports")
	flag.Parse()
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "kafka-up:", err)
		os.Exit(1)
	}
}

func run(options apache.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Printf("Starting Apache Kafka %s (the first start downloads it)\n", options.Version)
	cluster, err := apache.Start(ctx, options)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	fmt.Printf("KAFKA_BROKERS=%s\nData and logs are in %s. Ctrl-C stops Kafka and deletes them.\n",
		strings.Join(cluster.Addrs(), ","), cluster.Dir())
	<-ctx.Done()
	return nil
}
