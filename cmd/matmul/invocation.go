package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/launch"
)

var errWrong = errors.New("the check failed")

// invocation is where a command writes, results to out and all else to err, and
// the world that it has opened. The world outlives the command so that a
// failure is printed first: a launcher kills the job when any process exits.
type invocation struct {
	out, err io.Writer
	world    *launch.World
	opened   bool // or tried to
}

// open starts the ranks. All processes must have the same settings.
func (s *invocation) open(ctx context.Context, o *common, settings map[string]string) (_ *launch.World, err error) {
	settings["-seed"], settings["the version"] = strconv.FormatUint(o.seed, 10), versionName()
	o.ranks.Settings, s.opened = settings, true
	s.world, err = launch.Open(ctx, o.ranks)
	return s.world, err
}

func wrongOn(ranks []int) error {
	if len(ranks) == 0 {
		return nil
	}
	return fmt.Errorf("%w on %s", errWrong, units.Ranges("rank", ranks))
}
