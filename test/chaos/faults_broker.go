//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/proxy"
)

// outage takes down the broker that a transaction's request is on its way to, until the cluster has
// dropped it. All replicas are in sync before and after, so no acknowledged record is ever on fewer
// than two disks when one is lost.
func (f *fault) outage(down, up func(broker int) error) (string, error) {
	if err := f.awaitInSync(); err != nil {
		return "", err
	}
	held, err := f.catch(is(f.anyStep()))
	if err != nil {
		return "", err
	}
	err = down(held.Broker)
	held.Pass()
	if err != nil {
		return "", err
	}
	if err := f.awaitOutOfSync(held.Broker); err != nil {
		return "", err
	}
	if err := up(held.Broker); err != nil {
		return "", err
	}
	if err := f.awaitInSync(); err != nil {
		return "", err
	}
	return fmt.Sprintf("the broker went down under the %v, and was dropped from every partition", held), f.spreadLeaders()
}

func (f *fault) restartBroker(broker int) error { return f.kafka.Restart(f.ctx, broker) }

func killBroker(f *fault) (string, error) {
	return f.outage(func(broker int) error {
		f.kafka.Kill(broker)
		return nil
	}, f.restartBroker)
}

func wipeBroker(f *fault) (string, error) { return f.outage(f.kafka.Wipe, f.restartBroker) }

func freezeBroker(f *fault) (string, error) {
	send := func(signal syscall.Signal) func(int) error {
		return func(broker int) error { return f.kafka.Signal(broker, signal) }
	}
	return f.outage(send(syscall.SIGSTOP), send(syscall.SIGCONT))
}

// move changes the leaders of topics while a request is on its way to the old one.
func move(at kmsg.Key, topics ...string) func(*fault) (string, error) {
	return func(f *fault) (string, error) {
		held, err := f.catch(is(at))
		if err != nil {
			return "", err
		}
		defer held.Pass()
		moved, err := f.moveLeaders(topics...)
		return fmt.Sprintf("%d partitions changed leader under the %v", moved, held), err
	}
}

func addPartition(f *fault) (string, error) {
	var count int
	err := f.await("the source's partitions", func(ctx context.Context) error {
		topics, err := f.admin.ListTopics(ctx, source)
		count = len(topics[source].Partitions)
		return cmp.Or(err, topics.Error())
	})
	if err != nil {
		return "", err
	}
	err = f.await("a new partition", func(ctx context.Context) error {
		grown, err := f.admin.UpdatePartitions(ctx, count+1, source)
		if err = cmp.Or(err, grown.Error()); errors.Is(err, kerr.InvalidPartitions) {
			return nil // An earlier try worked.
		}
		return err
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	start, task := time.Now(), fmt.Sprint(group, ".", count)
	held, err := f.proxy.Arm(func(r proxy.Request) bool { return r.Transaction == task && r.Key == kmsg.TxnOffsetCommit }).Wait(ctx)
	if err != nil {
		return "", fmt.Errorf("no task took the new partition %d: %w", count, err)
	}
	held.Pass()
	return fmt.Sprintf("the source grew under load, and %v later came the %v", time.Since(start).Round(time.Second), held), nil
}
