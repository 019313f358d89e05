package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/internal/format/atomicfile"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/workload/collbench"
)

// This file has what `matmul collective` does only in order to stand in for nccl-tests and rccl-tests.

const likeTestsFlag = "nccl-tests"

// testName matches nccl-tests' programs, which may be built with a suffix such as _mpi.
var testName = regexp.MustCompile(`^([a-z_]+?)_perf(_\w+)?$`)

// argumentsOf returns the arguments that follow the program's name, and before them those that the name stands for.
func argumentsOf(commandLine []string) []string {
	if match := testName.FindStringSubmatch(filepath.Base(commandLine[0])); match != nil {
		return slices.Concat([]string{"collective", match[1], "-" + likeTestsFlag}, commandLine[1:])
	}
	return commandLine[1:]
}

// unmatched is a flag for which we have nothing. Its neutral value asks for nothing.
type unmatched struct {
	name, longName, neutral string
	// refusal says why other values are refused. Without one they get a note.
	refusal string
}

const (
	otherColumns = "a script would misread our columns"
	otherWork    = "it would measure something else"
)

var unmatchedFlags = []unmatched{
	{"y", "stream_null", "0", ""}, {"M", "memory", "0", ""}, {"V", "device_cta_count", "16", ""}, {"K", "per_iter_skip", "0", ""},
	{"D", "device_implementation", "0", otherWork}, {"I", "per_iter_timing", "0", otherColumns},
	// Those of rccl-tests.
	{"q", "delay_inout_place", "0", ""}, {"F", "cache_flush", "0", ""}, {"E", "rotating_tensor", "0", ""},
	{"Y", "memory_type", "coarse", otherWork}, {"U", "cumask", "", otherWork}, {"B", "device_timing", "0", otherWork},
	{"O", "out_of_place", "", otherColumns}, {"A", "output_algo_proto_channels", "0", otherColumns},
	{"X", "rccl_output_file", "", "use -J"}, {"Z", "rccl_output_format", "", "use -J"},
}

// foreign holds the flags that are no part of a plan.
type foreign struct {
	testsJSON, policy string
	// ineffective has the values of the flags that get a note.
	ineffective map[string]string
}

func (f *foreign) addFlags(set flags.Set) {
	f.ineffective = map[string]string{}
	aliases := map[string]string{
		"minbytes": "b", "maxbytes": "e", "stepbytes": "i", "stepfactor": "f", "ngpus": "g", "nthreads": "t", "iters": "n",
		"warmup_iters": "w", "check": "c", "datatype": "d", "op": "o", "root": "r", "average": "a", "blocking": "z",
		"run_cycles": "N", "agg_iters": "m", "cudagraph": "G", "parallel_init": "p", "local_register": "R", "report_cputime": "C",
		"report_timestamps": "S", "output_file": "J", "unalign": "u", "cta_policy": "x", "memory_report": "M",
	}
	set.Word(&f.policy, "x", "`0..2` the default of NCCL_CTA_POLICY")
	set.PerProcess().Number(new(0), "p", "") // ranks always start in parallel
	for _, flag := range unmatchedFlags {
		aliases[flag.longName] = flag.name
		flags.Var(set.PerProcess(), new(""), flag.name, "", func(text string) error {
			switch delete(f.ineffective, flag.name); {
			case text == flag.neutral:
			case flag.refusal != "":
				return errors.New("not supported; " + flag.refusal)
			default:
				f.ineffective[flag.name] = text
			}
			return nil
		})
	}
	set.Aliases(aliases)
}

// apply sets NCCL's variable for -x, and returns a note for each flag that has no effect.
func (f *foreign) apply() (notes report.Notes) {
	if slices.Contains([]string{"0", "1", "2"}, f.policy) {
		env.Default("NCCL_CTA_POLICY", f.policy)
	} else if f.policy != "" { // a published health check passes one of mpirun's by mistake
		f.ineffective["x"] = f.policy
	}
	for _, name := range slices.Sorted(maps.Keys(f.ineffective)) {
		notes = append(notes, fmt.Sprintf("-%s %s has no effect", name, f.ineffective[name]))
	}
	return notes
}

// readVariables applies the variables of nccl-tests. Of the two that split, the mask wins, as there.
func (o *collectiveOptions) readVariables() error {
	read := func(name string, parse func(text string) error) error {
		if text := os.Getenv(name); text != "" {
			if err := parse(text); err != nil {
				return inputerr.Newf("%s=%q: %w", name, text, err)
			}
		}
		return nil
	}
	return cmp.Or(
		read("NCCL_TESTS_SPLIT", func(text string) (err error) {
			o.Split, err = collbench.ParseSplit(text)
			return err
		}),
		read("NCCL_TESTS_SPLIT_MASK", func(text string) (err error) {
			o.Split, err = collbench.ParseSplitMask(text)
			return err
		}),
		read("NCCL_TESTS_MIN_BW", func(text string) (err error) {
			if o.MinBus, err = strconv.ParseFloat(text, 64); err != nil {
				return errors.New("that is no number")
			}
			return nil
		}),
		read("NCCL_TESTS_DEVICE", func(text string) error {
			first, err := strconv.Atoi(text)
			if err != nil || first < -1 {
				return errors.New("need a GPU's number")
			} else if first >= 0 {
				o.ranks.FirstGPU = &first
			}
			return nil
		}),
	)
}

// chooseTestsJSON checks the file of -J. In nccl-tests' place it keeps earlier results, as they do, by adding .0, .1 and so on to the name.
func (o *collectiveOptions) chooseTestsJSON() error {
	holdsResults := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular() && info.Size() > 0
	}
	asked := o.foreign.testsJSON
	for number := 0; o.LikeTests && holdsResults(o.foreign.testsJSON); number++ {
		o.foreign.testsJSON = fmt.Sprint(asked, ".", number)
	}
	o.Notes.AddIf(o.foreign.testsJSON != asked, fmt.Sprintf("%s exists, so the JSON goes to %s", asked, o.foreign.testsJSON))
	return o.checkOutput("-J", o.foreign.testsJSON)
}

// writeTestsJSON writes the file of -J, also for a run that failed or was interrupted.
func (o *collectiveOptions) writeTestsJSON(ctx context.Context, s *invocation, summary *collbench.Report, ended error) error {
	if o.foreign.testsJSON == "" || !s.leads() {
		return nil
	}
	return inputerr.Mark(atomicfile.Write(context.WithoutCancel(ctx), o.foreign.testsJSON, func(w io.Writer) error {
		return summary.WriteTestsJSON(w, os.Args, s.started, ended)
	}))
}
