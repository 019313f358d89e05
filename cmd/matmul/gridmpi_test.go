//go:build linux

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestGridsUnderMPI(t *testing.T) {
	// Sums of these few small whole numbers are exact, so every grid must give the same file.
	numbers := func(rows, cols int) string {
		text := fmt.Sprintln(banner+fmt.Sprint(rows), cols)
		for at := range rows * cols {
			text += fmt.Sprintln(at*at%23 - 11)
		}
		return text
	}
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		inFolder(t, map[string]string{"a.mtx": numbers(23, 37), "b.mtx": numbers(37, 19)})
		const files = " -runs 1 -a a.mtx -b b.mtx -o "
		matmul(t, "-gpus 1"+files+"alone.npy").expect(t, 0)
		for at, line := range []string{
			"-n 4 matmul _cpu_ -grid 2x1x2 -sharded",
			"-n 3 matmul _cpu_ -gpus 2 -grid 1x2x3 -sharded",
			"-n 2 matmul _cpu_ -gpus 2 -grid 1x2x2",
		} {
			output := fmt.Sprint(at, ".npy")
			finish(mpirun(t, l, line+files+output)).expect(t, 0, "PASSED")
			if read(t, output) != read(t, "alone.npy") {
				t.Errorf("%s gives another product", line)
			}
		}
		for line, victim := range map[string]int{
			"-n 3 matmul _cpu_ -grid k -sharded": 1, "-n 2 matmul _cpu_ -gpus 2 -grid 1x2x2 -sharded": 3, "-n 2 matmul _cpu_ -grid k": 1,
		} {
			p := finish(mpirun(t, l, fmt.Sprint(line, " -m 31 -n 45 -k 59 -runs 1 -json -inject flip:", victim))).expect(t, 1).decode(t)
			if !slices.Equal(p.Check.BadRanks, []int{victim}) {
				t.Errorf("%s: blamed %v, not rank %d", line, p.Check.BadRanks, victim)
			}
		}
	})
}
