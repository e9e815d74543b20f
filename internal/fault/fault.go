// Package fault is the one table of errors. It says whom each error concerns, and whether it can pass by itself.
// Whoever meets an error responds by its class, so that a failure stays as small as its cause:
//
//	scope    an error that may pass                    an error that lasts
//	Record   -                                         the record becomes a dead letter
//	Key      the key tries again, and uses an attempt  -
//	Task     the task goes back to its checkpoint      the task stops, and the stage's other tasks go on
//	Stage    the stage's work waits, at no key's cost  the stage stops, and the other stages go on
//	Process  every task waits                          the process exits
//
// The table has a file for each origin of errors. What eosproc finds wrong by itself gets its class where it is
// found, from Scope.Errorf.
package fault

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Scope is whom an error concerns. A greater scope holds the lesser ones.
type Scope uint8

// These are the scopes, from the least to the greatest.
const (
	Record Scope = iota + 1
	Key
	Task
	Stage
	Process
)

func (s Scope) String() string {
	return [...]string{"nobody", "record", "key", "task", "stage", "process"}[s]
}

// Class is a row of the table. The zero Class is that of no error.
type Class struct {
	Scope Scope
	// Lasts is set if to try again cannot help, until a person has done something.
	Lasts bool
	// ShowsOnce is set if the damage lasts but a second try would not notice it, so that none may be made.
	ShowsOnce bool
	// Advice is the next step, where the error's own text names none. In it, {stage} stands for the stage's id.
	Advice string
}

// Stops reports that the error stops a task, or more than a task.
func (c Class) Stops() bool { return c.Lasts && c.Scope >= Task }

// Of returns the class of an error that a task or a stage has met. One that the table does not know may pass, and
// concerns the task, because to go back to the checkpoint is always safe.
func Of(err error) Class {
	if err == nil {
		return Class{}
	}
	if m, is := errors.AsType[*marked](err); is {
		return m.class
	}
	if class, known := ofKafka(err); known {
		return class
	}
	if class, known := OfDisk(err); known {
		return class
	}
	return Class{Scope: Task}
}

// marked is an error that carries its class, and whose text names the next step.
type marked struct {
	error
	class Class
}

func (m *marked) Unwrap() error { return m.error }

// Errorf returns an error that lasts, and concerns s. Its message should end with the next step.
func (s Scope) Errorf(format string, args ...any) error {
	return &marked{fmt.Errorf(format, args...), Class{Scope: s, Lasts: true}}
}

// Explained reports whether err has its next step from Errorf or Explain.
func Explained(err error) bool {
	_, is := errors.AsType[*marked](err)
	return is
}

// Explain adds the table's advice to err, if it has any. The names of the stage's group, transactional ids and own
// topics start with stageID.
func Explain(err error, stageID string) error {
	class := Of(err)
	if class.Advice == "" || Explained(err) {
		return err
	}
	stop := "."
	if strings.HasSuffix(err.Error(), stop) { // Kafka's own texts are sentences.
		stop = ""
	}
	return &marked{fmt.Errorf("%w%s %s", err, stop, strings.ReplaceAll(class.Advice, "{stage}", stageID)), class}
}

// Panic is a panic in eosproc's own code. It concerns the stage, since what the stage's tasks share is then in doubt.
type Panic struct {
	// Cause is only the type of the panic's value, unless the runtime raised it. Any other might quote a record.
	Cause string
	Stack string
}

func (p *Panic) Error() string { return "panic: " + p.Cause }

// Recover must be deferred. It turns a panic into an error that wraps a *Panic.
func Recover(err *error) {
	value := recover()
	if value == nil {
		return
	}
	p := &Panic{Cause: fmt.Sprintf("a value of the type %T", value), Stack: string(debug.Stack())}
	if byRuntime, is := value.(runtime.Error); is {
		p.Cause = byRuntime.Error()
	}
	*err = Stage.Errorf("%w. This is a fault in eosproc: please report it, with the stack from the log", p)
}
