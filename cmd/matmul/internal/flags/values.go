package flags

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/matmul/matmul/internal/units"
)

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

// Digit adds a flag that is 0 or 1.
func (f Set) Digit(p *bool, name, usage string) {
	Var(f, p, name, "`0|1` "+usage, func(text string) error {
		if *p = text == "1"; !*p && text != "0" {
			return errors.New("use 0 or 1")
		}
		return nil
	})
}

// Count adds a flag for a positive number. It is decimal even with a leading 0.
func (f Set) Count(p *int, name, usage string) {
	f.intVar(p, 1, name, usage, func(text string) (err error) {
		*p, err = units.ParseCount(text)
		return err
	})
}

// Counts adds a flag for different positive numbers with commas between them, and sorts them.
func (f Set) Counts(p *[]int, name, usage string) {
	Var(f, p, name, usage, func(text string) error {
		*p = nil
		for item := range strings.SplitSeq(text, ",") {
			count, err := units.ParseCount(strings.TrimSpace(item))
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
