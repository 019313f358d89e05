// Matmul spreads a matrix product over GPUs, times it and checks it.
// Run "matmul -help" for its flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/matmul/matmul/internal/refusal"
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

var (
	errWrong       = errors.New("the check failed")
	errInterrupted = errors.New("interrupted")
)

// console is where a command writes: results to out, all else to err.
type console struct{ out, err io.Writer }

var commands = map[string]func(context.Context, []string, console) error{
	"gemm": gemmCommand,
}

func main() {
	os.Exit(run(interruptible(), os.Args[1:], console{os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, c console) int {
	err := dispatch(ctx, args, c)
	status := statusFailed
	switch {
	case err == nil:
		return statusDone
	case ctx.Err() != nil:
		err, status = errInterrupted, statusInterrupted
	case errors.Is(err, errWrong):
		status = statusWrong
	case refusal.Is(err):
		status = statusRefused
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(c.err, "matmul:", report.Plain(line))
	}
	return status
}

func dispatch(ctx context.Context, args []string, c console) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return gemmCommand(ctx, args, c)
	}
	if args[0] == "help" || args[0] == "version" {
		return dispatch(ctx, append(args[1:], "-"+args[0]), c)
	}
	command, known := commands[args[0]]
	if !known {
		return refusal.Newf("unknown command %q; see matmul -help", args[0])
	}
	return command(ctx, args[1:], c)
}

// interruptible returns a context that Ctrl-C ends. A second Ctrl-C exits at
// once, and so does the first if the program is stuck in a call.
func interruptible() context.Context {
	const patience = 5 * time.Second
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted)
		select {
		case <-signals:
		case <-time.After(patience):
		}
		fmt.Fprintln(os.Stderr, "matmul:", errInterrupted)
		os.Exit(statusInterrupted)
	}()
	return ctx
}
