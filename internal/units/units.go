// Package units writes quantities for people to read.
package units

import (
	"fmt"
	"strconv"
	"strings"
)

// Bytes writes a size in binary units, such as "9.4 GiB". It takes a float so
// that sizes too large for an integer can be shown as they are refused.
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

// Ranges writes ascending numbers with their noun, such as "rows 0–3, 7". A
// long list is cut short and counted.
func Ranges(noun string, numbers []int) string {
	const mostRuns = 6
	if len(numbers) != 1 {
		noun += "s"
	}
	var runs []string
	for first := 0; first < len(numbers); {
		if len(runs) == mostRuns {
			runs = append(runs, fmt.Sprintf("… (%d in all)", len(numbers)))
			break
		}
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		run := strconv.Itoa(numbers[first])
		if last > first {
			run += "–" + strconv.Itoa(numbers[last])
		}
		runs, first = append(runs, run), last+1
	}
	return noun + " " + strings.Join(runs, ", ")
}
