package fakegpu

import (
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// runSleepily runs a command whose shortest sleeps are stretched. Eight ranks would otherwise spend much of the CPU on polling.
func runSleepily(command *exec.Cmd) error {
	runtime.LockOSThread() // a process inherits the slack of the thread that starts it
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0) // only a saving
	return command.Run()
}
