//go:build !linux

package fakegpu

import "os/exec"

func runSleepily(command *exec.Cmd) error { return command.Run() }
