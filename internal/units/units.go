// Package units writes quantities for people to read, and reads the counts that they type.
package units

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Bytes writes a size in binary units, such as "9.4 GiB". It takes a float, since an error
// message may have to show a size that overflows an integer.
func Bytes(size float64) string {
	if size < 1024 {
		return fmt.Sprintf("%.0f B", size)
	}
	for _, unit := range []string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		if size /= 1024; size < 1024 {
			return fmt.Sprintf("%.1f %s", size, unit)
		}
	}
	return fmt.Sprintf("%.2g EiB", size)
}

// Count writes a number with its noun, such as "1 rank" or "8 ranks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// ParseCount reads a positive number. It is decimal even with a leading 0.
func ParseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("the number overflows")
	case err != nil || count < 1:
		return 0, errors.New("need a whole number, at least 1")
	}
	return count, nil
}

// Runs returns the first and the last of each run of consecutive numbers.
func Runs(ascending []int) (runs [][2]int) {
	for _, number := range ascending {
		if last := len(runs) - 1; last >= 0 && runs[last][1]+1 == number {
			runs[last][1] = number
		} else {
			runs = append(runs, [2]int{number, number})
		}
	}
	return runs
}

// Span writes the numbers from first to last, such as "0–3" or "7".
func Span(first, last int) string {
	if first == last {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d–%d", first, last)
}

// Names writes each of some names once, such as "a, b". A long list is cut short and counted.
func Names(names []string) string {
	const maxNames = 6
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxNames {
		names = append(names[:maxNames], fmt.Sprintf("… (%d in all)", len(names)))
	}
	return strings.Join(names, ", ")
}

// Ranges writes ascending numbers with their noun, such as "rows 0–3, 7". A
// long list is cut short and counted.
func Ranges(noun string, ascending []int) string {
	const maxRuns = 6
	if len(ascending) != 1 {
		noun += "s"
	}
	var spans []string
	for at, run := range Runs(ascending) {
		if at == maxRuns {
			spans = append(spans, fmt.Sprintf("… (%d in all)", len(ascending)))
			break
		}
		spans = append(spans, Span(run[0], run[1]))
	}
	return noun + " " + strings.Join(spans, ", ")
}
