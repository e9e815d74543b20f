package fault

import (
	"errors"
	"net"
	"syscall"
)

// A local store is only a copy of its changelog, so no error of the disk lasts. The task tries again until the
// machine is mended, and it rebuilds a store that is damaged.
var (
	diskFull     = Class{Scope: Task, Advice: "The disk of state_dir is full: free some space, or enlarge it"}
	diskReadOnly = Class{Scope: Task, Advice: "The disk of state_dir cannot be written to: check how it is mounted, and the folder's permissions"}
	tooManyFiles = Class{Scope: Task, Advice: "Raise the limit on open files (ulimit -n)"}
)

// diskErrors holds the errors that cast no doubt on a store's files. After any other, the store is rebuilt.
var diskErrors = map[syscall.Errno]Class{
	syscall.ENOSPC: diskFull,
	syscall.EDQUOT: diskFull,
	syscall.EFBIG:  diskFull,
	syscall.EROFS:  diskReadOnly,
	syscall.EACCES: diskReadOnly,
	syscall.EPERM:  diskReadOnly,
	syscall.EMFILE: tooManyFiles,
	syscall.ENFILE: tooManyFiles,
	syscall.ENOMEM: {Scope: Task, Advice: "The machine is out of memory: give it more, or lower `memory`"},
}

// OfDisk returns the class of an error for which the machine is to blame, so that a rebuild would not cure it.
func OfDisk(err error) (_ Class, blamesMachine bool) {
	if _, ofNetwork := errors.AsType[*net.OpError](err); ofNetwork { // A firewall also says EPERM.
		return Class{}, false
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	class, known := diskErrors[errno]
	return class, known
}
