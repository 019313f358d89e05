package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// mayDiffer has the flags that are left out of the settings, for every command and for each.
var mayDiffer = map[string]string{
	"":           "-backend -gpus -virtual -partition -comm -timeout -inject -trace -report -json -v -version -help",
	"gemm":       "-a -b -o -shapes -csv",
	"collective": "-g -t -T -C -S -J",
	"train":      "-data -test -label -o",
	"burn":       "-baseline -tolerance -prometheus -junit",
}

var listedFlag = regexp.MustCompile(`(?m)^  (-\S+)(?: (\S+))?`)

func TestEveryOtherFlagChangesTheSettings(t *testing.T) {
	for _, c := range commands {
		defaults, exempt := c.newOptions().base().set, strings.Fields(mayDiffer[""]+" "+mayDiffer[c.name])
		listed := listedFlag.FindAllStringSubmatch(defaults.Usage(), -1)
		if len(listed) <= len(exempt) && !c.newOptions().base().noRanks {
			t.Errorf("%s lists only %q", c.name, listed)
		}
		for _, flag := range listed {
			name, parsed, changed := flag[1], false, false
			for _, value := range append(strings.Split(flag[2], "|"), "2", "3", "3s", "f16", "true", "false", "flip:0", "5%") {
				set := c.newOptions().base().set
				if _, err := set.Parse([]string{name + "=" + value}); err == nil {
					parsed, changed = true, changed || !maps.Equal(set.Settings(), defaults.Settings())
				}
			}
			if !parsed || changed == slices.Contains(exempt, name) {
				t.Errorf("%s %s: a value parsed: %v; the settings changed: %v", c.name, name, parsed, changed)
			}
		}
	}
}

func TestSpellingsAndDefaultsLeaveTheSettingsEqual(t *testing.T) {
	var settings []map[string]string
	for _, line := range []string{"-n 64 -mem 1M", "--mem=1024KiB -n 064 -math ieee -overlap -seed 1"} {
		set := commands[0].newOptions().base().set
		_, err := set.Parse(strings.Fields(line))
		gputest.Must(t, err)
		settings = append(settings, set.Settings())
	}
	if !maps.Equal(settings[0], settings[1]) || settings[0]["-n"] != "64" || settings[0]["-m"] != "" {
		t.Error(settings)
	}
}

func TestEveryCommandHasHelpAndIsListed(t *testing.T) {
	for _, c := range commands {
		matmul(t, "help").expect(t, 0, c.name, c.summary)
		matmul(t, "help "+c.name).expect(t, 0, "Usage: matmul ", strings.Join(strings.Fields(c.help), " "), "-report FILE", "Exit status")
	}
}

func TestAMistypedLineGetsAdvice(t *testing.T) {
	inFolder(t, nil)
	for line, want := range map[string]string{
		"-gpu 2":               "did you mean -gpus?",
		"burn -min-tflop 5":    "did you mean -min-tflops?",
		"-transpose-both":      "-help lists them",
		"-split":               "-help lists them", // -split-by-vendor is unlisted
		"-duration 5s burn":    "it is for matmul burn, and the command comes before its flags",
		"-baseline a.json":     "matmul burn or matmul compare",
		"devices -duration 5s": "-help lists them",
		"-gpus 2 burn":         "the command comes first, as in matmul burn [flags]",
		"devices measure":      "did you mean -measure?",
		"-overlap false":       "write -overlap=false",
		"--sharded 4":          "-sharded takes no value",
		"-n 8 8":               "-help lists the flags",
		"-json out.json":       "write -json > out.json",
		"-dtype tf32":          "-math tf32",
	} {
		matmul(t, line).expect(t, 2, want)
	}
}
