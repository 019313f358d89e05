package flags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// UnknownError is the error for a flag that the set lacks.
type UnknownError struct {
	// Name has no dash.
	Name    string
	similar string
}

func (e UnknownError) Error() string {
	if e.similar != "" {
		return fmt.Sprintf("unknown flag %q; did you mean -%s?", "-"+e.Name, e.similar)
	}
	return fmt.Sprintf("unknown flag %q; -help lists them", "-"+e.Name)
}

// Has reports whether the set has a flag of that name.
func (f Set) Has(name string) bool { return f.set.Lookup(name) != nil }

func (f Set) isFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && f.Has(strings.TrimLeft(arg, "-"))
}

// similarTo returns the listed flag that begins most like name, or "" if none shares three letters and half of name.
func (f Set) similarTo(name string) (similar string) {
	length := max(3, (len(name)+1)/2)
	f.set.VisitAll(func(flag *pflag.Flag) {
		for ; flag.Usage != "" && length <= len(name) && strings.HasPrefix(flag.Name, name[:length]); length++ {
			similar = flag.Name
		}
	})
	return similar
}

// AdviceOn says what to do about an argument among args that is neither a flag nor a flag's value.
func (f Set) AdviceOn(stray string, args []string) string {
	var before *pflag.Flag
	if at := slices.Index(args, stray); at > 0 && f.isFlag(args[at-1]) {
		before = f.set.Lookup(strings.TrimLeft(args[at-1], "-"))
	}
	switch {
	case f.Has(stray):
		return "did you mean -" + stray + "?"
	case before == nil || before.NoOptDefVal == "":
		return "-help lists the flags"
	case stray == "true" || stray == "false":
		return "write -" + before.Name + "=" + stray
	}
	return "-" + before.Name + " takes no value"
}
