// Package flags parses command lines in which flags take one dash or two.
package flags

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/matmul/matmul/internal/inputerr"
)

// Set is a command's flags. None has a shorthand: with one for -d, pflag
// would read "-dtype f16" as -d with the value "type".
type Set struct {
	set *pflag.FlagSet
	// settings formats the value of each flag that all processes of a job must agree on.
	settings   map[string]func() string
	files      *[]*File
	perProcess bool
}

// File is a file that a flag names.
type File struct {
	// Flag has its dash.
	Flag, Path string
	IsOutput   bool
}

// NewSet returns an empty set. In a usage text, a `quoted` word at the start names the value.
func NewSet() Set {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags = false
	set.SetOutput(io.Discard)
	return Set{set: set, settings: map[string]func() string{}, files: new([]*File)}
}

// PerProcess returns the set for adding flags that are left out of [Set.Settings].
func (f Set) PerProcess() Set {
	f.perProcess = true
	return f
}

// Settings returns the present value of each flag that all processes of a job must agree on. It formats
// the variables, so that neither a value's spelling nor giving a default makes a difference.
func (f Set) Settings() map[string]string {
	settings := map[string]string{}
	for name, format := range f.settings {
		settings["-"+name] = format()
	}
	return settings
}

func (f Set) addSetting(name string, format func() string) {
	if !f.perProcess {
		f.settings[name] = format
	}
}

// Var adds a flag for which parse sets *p.
func Var[T any](f Set, p *T, name, usage string, parse func(string) error) {
	f.set.Func(name, usage, parse)
	f.addSetting(name, func() string { return fmt.Sprint(*p) })
}

// intVar is [Var] for a number that is below minValue until it is given.
func (f Set) intVar(p *int, minValue int, name, usage string, parse func(string) error) {
	f.set.Func(name, usage, parse)
	f.addSetting(name, func() string {
		if *p < minValue {
			return ""
		}
		return strconv.Itoa(*p)
	})
}

// Bool adds a flag that takes a value only after "=".
func (f Set) Bool(p *bool, name, usage string) {
	f.set.BoolVar(p, name, *p, usage)
	f.addSetting(name, func() string { return strconv.FormatBool(*p) })
}

// Given reports whether the command line had a flag.
func (f Set) Given(name string) bool { return f.set.Changed(name) }

// Digit adds a flag that is 0 or 1.
func (f Set) Digit(p *bool, name, usage string) {
	Var(f, p, name, "`0|1` "+usage, func(text string) error {
		if *p = text == "1"; !*p && text != "0" {
			return errors.New("use 0 or 1")
		}
		return nil
	})
}

// Input adds a flag for the name of a file to read.
func (f Set) Input(p *string, name, usage string) { f.addFile(p, name, usage, false) }

// Output adds a flag for the name of a file to write.
func (f Set) Output(p *string, name, usage string) { f.addFile(p, name, usage, true) }

func (f Set) addFile(p *string, name, usage string, isOutput bool) {
	file := &File{Flag: "-" + name, IsOutput: isOutput}
	*f.files = append(*f.files, file)
	Var(f, p, name, usage, func(text string) error {
		*p, file.Path = text, text
		if text == "" {
			return errors.New("the file name is empty")
		}
		return nil
	})
}

// Files returns the files that the flags name, in the order in which the flags were added.
func (f Set) Files() (files []File) {
	for _, file := range *f.files {
		if file.Path != "" {
			files = append(files, *file)
		}
	}
	return files
}

// Count adds a flag for a positive number. It is decimal even with a leading 0.
func (f Set) Count(p *int, name, usage string) {
	f.intVar(p, 1, name, usage, func(text string) (err error) {
		*p, err = parseCount(text)
		return err
	})
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("the number overflows")
	case err != nil || count < 1:
		return 0, errors.New("need a whole number, at least 1")
	}
	return count, nil
}

// Counts adds a flag for different positive numbers with commas between them, and sorts them.
func (f Set) Counts(p *[]int, name, usage string) {
	Var(f, p, name, usage, func(text string) error {
		*p = nil
		for item := range strings.SplitSeq(text, ",") {
			count, err := parseCount(strings.TrimSpace(item))
			if err != nil {
				return fmt.Errorf("at %q: %w, in a list such as 1,2,4,8", item, err)
			}
			at, repeated := slices.BinarySearch(*p, count)
			if repeated {
				return fmt.Errorf("%d is there twice", count)
			}
			*p = slices.Insert(*p, at, count)
		}
		return nil
	})
}

// Number adds a flag for a number from 0 up.
func (f Set) Number(p *int, name, usage string) {
	f.intVar(p, 0, name, usage, func(text string) (err error) {
		if *p, err = strconv.Atoi(text); err != nil || *p < 0 {
			return errors.New("need a whole number, 0 or more")
		}
		return nil
	})
}

// Index adds a flag for a number from 0 to count−1.
func (f Set) Index(p *int, name, usage string, count int) {
	Var(f, p, name, fmt.Sprintf("`0..%d` %s", count-1, usage), func(text string) (err error) {
		if *p, err = strconv.Atoi(text); err != nil || *p < 0 || *p >= count {
			return fmt.Errorf("need a number from 0 to %d", count-1)
		}
		return nil
	})
}

// Word adds a flag whose text the command judges later.
func (f Set) Word(p *string, name, usage string) {
	f.set.StringVar(p, name, *p, usage)
	f.addSetting(name, func() string { return *p })
}

var sizePattern = regexp.MustCompile(`(?i)^(\d+\.?\d*|\.\d+)(?:([KMGT])(?:i?B)?|B)?$`)

// Size adds a flag for a number of bytes. K, M, G and T are powers of 1024, also with B or iB after them.
func (f Set) Size(p *int, name, usage string) {
	f.intVar(p, 0, name, usage, func(text string) error {
		match := sizePattern.FindStringSubmatch(text)
		if match == nil {
			return errors.New("need a size, such as 4096, 64K, 32M or 1.5G")
		}
		size, _ := strconv.ParseFloat(match[1], 64) // too many digits give +Inf
		if match[2] != "" {
			size = math.Ldexp(size, 10*(1+strings.Index("KMGT", strings.ToUpper(match[2]))))
		}
		if size > math.MaxInt/2 {
			return errors.New("the size overflows")
		}
		*p = int(size)
		return nil
	})
}

// Percent adds a flag for a fraction from 0 to below 1. It needs its sign, since a bare 0.5 could mean 50% or 0.5%.
func (f Set) Percent(p *float64, name, usage string) {
	Var(f, p, name, usage, func(text string) error {
		number, signed := strings.CutSuffix(text, "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if inRange := percent >= 0 && percent < 100; err != nil || !inRange || !signed && percent != 0 {
			return errors.New("need a percentage below 100 with its sign, such as 10%")
		}
		*p = percent / 100
		return nil
	})
}

// Aliases adds unlisted names for flags that exist.
func (f Set) Aliases(originals map[string]string) {
	for alias, original := range originals {
		f.set.Var(f.set.Lookup(original).Value, alias, "")
	}
}

// Duration adds a flag for a positive time.
func (f Set) Duration(p *time.Duration, name, usage string) {
	Var(f, p, name, usage, func(text string) (err error) {
		if *p, err = time.ParseDuration(text); err != nil || *p <= 0 {
			return errors.New("need a positive time with its unit, such as 60s")
		}
		return nil
	})
}

// Seconds is [Set.Duration] that takes a bare number for seconds, and 0 for the default.
func (f Set) Seconds(p *time.Duration, name, usage string) {
	Var(f, p, name, usage, func(text string) (err error) {
		if *p, err = time.ParseDuration(text); err != nil {
			*p, err = time.ParseDuration(text + "s")
		}
		if err != nil || *p < 0 {
			return errors.New("need a number of seconds, or a time such as 5m")
		}
		return nil
	})
}

// Choice adds a flag that takes one of a few words.
func (f Set) Choice(p *string, name, usage string, words ...string) {
	Var(f, p, name, "`"+strings.Join(words, "|")+"` "+usage, func(text string) error {
		*p = text
		if !slices.Contains(words, text) {
			return errors.New("use one of " + strings.Join(words, ", "))
		}
		return nil
	})
}

// Parse sets the flags, and returns the arguments that are not flags. Its errors are input errors.
func (f Set) Parse(args []string) ([]string, error) {
	args, err := f.doubleDashes(args)
	if err != nil {
		return nil, err
	}
	err = f.set.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if err := flag.Value.Set(value); err != nil {
			if flag.NoOptDefVal != "" {
				err = errors.New("use true or false")
			}
			return fmt.Errorf("-%s %q: %w", flag.Name, value, err)
		}
		flag.Changed = true
		return nil
	})
	return f.set.Args(), inputerr.Mark(err)
}

// attached is a letter with a number right behind it, such as -g8, which getopt allows.
var attached = regexp.MustCompile(`^-[a-zA-Z]\d`)

// doubleDashes rewrites each -name as --name, and leaves values alone.
func (f Set) doubleDashes(args []string) ([]string, error) {
	args = slices.Clone(args)
	for at := 0; at < len(args) && args[at] != "--"; at++ {
		if len(args[at]) < 2 || args[at][0] != '-' {
			continue
		}
		bare := strings.TrimPrefix(args[at][1:], "-")
		name, _, hasValue := strings.Cut(bare, "=")
		flag := f.set.Lookup(name)
		if flag == nil && attached.MatchString(args[at]) {
			bare, hasValue, flag = bare[:1]+"="+bare[1:], true, f.set.Lookup(bare[:1])
		}
		if flag == nil {
			return nil, inputerr.Mark(UnknownError{Name: name, similar: f.similarTo(name)})
		}
		args[at] = "--" + bare
		if !hasValue && flag.NoOptDefVal == "" {
			at++
			if at == len(args) {
				return nil, inputerr.Newf("-%s needs a value", name)
			}
		}
	}
	return args, nil
}

// Usage lists the flags in the order in which they were added.
func (f Set) Usage() string {
	const column = 22
	var text strings.Builder
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Usage == "" {
			return
		}
		head, usage := "  -"+flag.Name, flag.Usage
		if quoted, found := strings.CutPrefix(usage, "`"); found {
			value, rest, _ := strings.Cut(quoted, "` ")
			head, usage = head+" "+value, rest
		}
		indent := "\n" + strings.Repeat(" ", column)
		if len(head) >= column-1 {
			head += indent
		}
		fmt.Fprintf(&text, "%-*s%s\n", column, head, strings.ReplaceAll(usage, "\n", indent))
	})
	return text.String()
}
