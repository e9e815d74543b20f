package apache

import "syscall"

// dieWithParent also keeps the terminal's Ctrl-C from the child: its parent stops it, and to eosproc a
// second signal means not to clean up.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
