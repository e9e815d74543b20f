package process

import "syscall"

// dieWithParent has Linux kill the child when its parent ends. It also keeps the terminal's Ctrl-C from
// the child, because the parent stops it, and a second signal would make eosproc exit without cleaning up.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
