// Matmul spreads a matrix product over GPUs, times it and checks it.
// Run "matmul -help" for its flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/matmul/matmul/cmd/matmul/internal/stdout"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/report"
)

// The exit statuses.
const (
	statusDone        = 0
	statusWrong       = 1
	statusRefused     = 2
	statusFailed      = 3
	statusInterrupted = 130
)

func main() {
	mem.CollectWithinLimits()
	s := &invocation{out: os.Stdout, err: os.Stderr}
	s.isolate = stdout.Isolate
	os.Exit(run(s.interruptible(), argumentsOf(os.Args), s))
}

func run(ctx context.Context, args []string, s *invocation) int {
	s.args, s.started = args, time.Now()
	err := dispatch(ctx, args, s)
	if cause := context.Cause(ctx); cause != nil && (statusOf(err) == statusFailed || errors.Is(err, cause)) {
		err = cause
	}
	if err == nil && s.closesFirst() {
		err = s.world.Close()
	}
	err = s.publish(ctx, err)
	status := statusOf(err)
	switch {
	case s.world != nil:
		// All processes agree on an input error or a verdict, but only one may know of a failure.
		if agreed := status == statusWrong || status == statusRefused; s.world.Leads() || s.world.Failed() || !agreed {
			printError(s.err, err)
		}
		if err := s.world.Close(); status == statusDone {
			printError(s.err, err)
			status = statusOf(err)
		}
	case !s.opened.Load() && status == statusRefused:
		launch.Decline(ctx, err, func() { printError(s.err, err) })
	default:
		printError(s.err, err)
	}
	launch.EndJob(status)
	return status
}

func statusOf(err error) int {
	switch {
	case err == nil:
		return statusDone
	case errors.Is(err, errInterrupted):
		return statusInterrupted
	case errors.Is(err, errWrong):
		return statusWrong
	case inputerr.Is(err):
		return statusRefused
	}
	return statusFailed
}

func printError(w io.Writer, err error) {
	if statusOf(err) == statusDone {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(w, "matmul:", report.Plain(line))
	}
}
