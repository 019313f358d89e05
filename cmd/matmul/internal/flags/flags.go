// Package flags parses command lines in which flags take one dash or two.
package flags

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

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

// Given reports whether the command line had a flag.
func (f Set) Given(name string) bool { return f.set.Changed(name) }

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

// Aliases adds unlisted names for flags that exist.
func (f Set) Aliases(originals map[string]string) {
	for alias, original := range originals {
		f.set.Var(f.set.Lookup(original).Value, alias, "")
	}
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
