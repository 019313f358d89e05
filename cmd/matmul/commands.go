package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/report"
)

// command is one row of the table from which dispatch and help come.
type command struct {
	// operand names the argument that is not a flag, if the command takes one. It ends in "…" if there may be many.
	name, operand string
	// title heads the page of a run that has no result.
	title string
	// summary is the command's line in the list, and help its own text above the flags.
	summary, help string
	// flags adds the command's own flags, and returns the options that they set.
	flags func(flags.Set) options
}

// options is a command's flag values. Every command embeds [common] in its own.
type options interface {
	base() *common
	// run prints neither its result nor its error. It gives the result to [invocation.keep], even a part of one.
	run(context.Context, *invocation) error
}

// commands begins with the one that runs if none is named.
var commands = []command{
	{"gemm", "", "Matrix product", "", gemmHelp, gemmFlags},
	{"collective", "OP", "Collective", "benchmark a collective, as nccl-tests do", collectiveHelp, collectiveFlags},
	{"train", "", "Training", "train a model on several ranks", trainHelp, trainFlags},
	{"devices", "", "Devices", "list the GPUs, and measure their links", devicesHelp, devicesFlags},
	{"burn", "", "Burn", "find the GPU or link that is wrong or slow", burnHelp, burnFlags},
	{"compare", "FILE.json…", "Comparison", "find the node or run that is worse than others", compareHelp, compareFlags},
}

const exitStatuses = `
Exit status: 0 done and checked, 1 a wrong result or a failed verdict,
2 bad usage or input, 3 a device, library or peer failed, 130 interrupted.
`

func dispatch(ctx context.Context, args []string, s *invocation) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return withMissingCommand(commands[0].run(ctx, args, s))
	}
	if args[0] == "help" || args[0] == "version" {
		return dispatch(ctx, slices.Concat(args[1:], []string{"-" + args[0]}), s)
	}
	var names []string
	for _, c := range commands {
		if c.name == args[0] {
			return c.run(ctx, args[1:], s)
		}
		names = append(names, c.name)
	}
	slices.Sort(names)
	return inputerr.Newf("unknown command %q; use one of %s, or -help", args[0], strings.Join(names, ", "))
}

// withMissingCommand names the commands that have a flag which the default one has refused.
func withMissingCommand(err error) error {
	unknown, isUnknown := errors.AsType[flags.UnknownError](err)
	if !isUnknown {
		return err
	}
	var owners []string
	for _, c := range commands {
		if c.newOptions().base().set.Has(unknown.Name) {
			owners = append(owners, "matmul "+c.name)
		}
	}
	if owners == nil {
		return err
	}
	return inputerr.Newf("unknown flag %q; it is for %s, and the command comes before its flags", "-"+unknown.Name, strings.Join(owners, " or "))
}

// unexpected is the error for an argument that the command has no use for.
func (o *common) unexpected(stray string, args []string) error {
	advice := o.set.AdviceOn(stray, args)
	switch {
	case slices.ContainsFunc(commands, func(c command) bool { return c.name == stray }):
		advice = "the command comes first, as in matmul " + stray + " [flags]"
	case o.json && strings.HasSuffix(stray, ".json"):
		advice = "-json prints to standard output, so write -json > " + stray
	}
	return inputerr.Newf("unexpected argument %q; %s", stray, advice)
}

// newOptions returns the defaults, with all the command's flags ready to parse.
func (c command) newOptions() options {
	set := flags.NewSet()
	o := c.flags(set)
	o.base().addFlags(set)
	return o
}

func (c command) run(ctx context.Context, args []string, s *invocation) error {
	o := c.newOptions()
	base := o.base()
	operands, err := base.set.Parse(args)
	switch {
	case err != nil:
		return err
	case base.wantsHelp:
		_, err = fmt.Fprint(s.out, c.usage(), "\n", c.help, "\nFlags, with one dash or two:\n", base.set.Usage(), exitStatuses)
		return err
	case base.wantsVersion && base.json:
		return writeJSON(s.out, versionOnly{report.Schema}, s.envelope(nil))
	case base.wantsVersion:
		_, err = fmt.Fprintln(s.out, versionText())
		return err
	}

	base.command = append([]string{c.name}, operands...)
	if err := s.begin(c.title, base); err != nil {
		return err
	}
	if maxOperands := len(strings.Fields(c.operand)); len(operands) > maxOperands && !strings.HasSuffix(c.operand, "…") {
		return base.unexpected(operands[maxOperands], args)
	}
	if base.verbose {
		defer s.listVariables()
	}
	return o.run(ctx, s)
}

// usage returns the first lines of the help. Those of the default command list the others.
func (c command) usage() string {
	synopsis := func(c command) string { return "matmul " + strings.TrimSpace(c.name+" "+c.operand) + " [flags]" }
	if c.name != commands[0].name {
		return "Usage: " + synopsis(c) + "\n"
	}
	text := "Usage: matmul [" + c.name + "] [flags]\n"
	for _, other := range commands[1:] {
		text += fmt.Sprintf("       %-26s %s\n", strings.TrimSuffix(synopsis(other), " [flags]"), other.summary)
	}
	return text + "Each has a -help of its own.\n"
}
