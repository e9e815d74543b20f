//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/eosproc/eosproc/test/kit/proxy"
)

const cutTime = 30 * time.Second

// catchInstance holds a transaction of the lane's instance.
func (f *fault) catchInstance() (*instance, *proxy.Held, error) {
	step := f.anyStep()
	held, err := f.catch(func(r proxy.Request) bool { return r.Client == f.lane && r.Key == step })
	return f.instances[f.lane], held, err
}

// awaitLog waits for an instance to show that it met the fault, in its log from a position on.
func (f *fault) awaitLog(in *instance, from int, words string, meanwhile func() error) error {
	return missed(f.awaitFor(chanceTime, fmt.Sprintf("%v to log %q", in, words), func(context.Context) error {
		if strings.Contains(in.process.Log()[from:], words) {
			return nil
		}
		return cmp.Or(meanwhile(), errors.New("it did not"))
	}))
}

// crash kills an instance in a transaction, whose last request arrives afterwards or never. Then it
// starts the instance again, and waits for it to log a symptom.
func (f *fault) crash(damage func(*instance) error, symptom string) (string, error) {
	in, held, err := f.catchInstance()
	if err != nil {
		return "", err
	}
	in.process.Kill()
	if f.random.IntN(2) == 0 {
		held.Pass()
	}
	held.Drop()
	if err := cmp.Or(damage(in), in.start()); err != nil {
		return "", err
	}
	return fmt.Sprintf("%v died at its %v, and then logged %q", in, held, symptom), f.awaitLog(in, 0, symptom, nothing)
}

func killInstance(f *fault) (string, error) {
	return f.crash(func(*instance) error {
		f.sleep(f.between(0, 3*time.Second))
		return nil
	}, "task running")
}

func wipeStore(f *fault) (string, error) { return f.crash((*instance).wipe, "reason=missing") }

func corruptStore(f *fault) (string, error) {
	return f.crash(func(in *instance) error { return in.corrupt(f.random) }, "reason=corrupt")
}

// freezeInstance makes a zombie: most freezes outlast the session and the transaction timeout.
func freezeInstance(f *fault) (string, error) {
	in, held, err := f.catchInstance()
	if err != nil {
		return "", err
	}
	defer held.Pass()
	length := f.between(6*time.Second, 16*time.Second)
	err = in.process.Signal(syscall.SIGSTOP)
	f.sleep(length)
	return fmt.Sprintf("%v froze for %v at its %v", in, length, held), cmp.Or(err, in.process.Signal(syscall.SIGCONT))
}

func cutNetwork(f *fault) (string, error) {
	in, held, err := f.catchInstance()
	if err != nil {
		return "", err
	}
	defer held.Pass()
	defer f.proxy.Stall(func(r proxy.Request) bool { return r.Client == in.number })()
	f.sleep(cutTime)
	return fmt.Sprintf("%v was cut off for %v at its %v", in, cutTime, held), nil
}

func fillDisk(f *fault) (string, error) {
	in, held, err := f.catchInstance()
	if err != nil {
		return "", err
	}
	held.Pass()
	method, symptom := in.fullDisk()
	err = f.awaitLog(in, len(in.process.Log()), symptom.Error(), in.fillDisk)
	f.sleep(f.between(time.Second, 4*time.Second))
	return fmt.Sprintf("%v was committing, and logged %q (%s)", in, symptom.Error(), method), cmp.Or(in.freeDisk(), err)
}
