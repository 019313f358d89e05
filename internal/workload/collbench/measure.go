package collbench

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"
)

// Row is one size, measured out of place and then in place.
type Row struct {
	// Size is the bytes of the whole array, and Count the elements of one rank's part.
	Size       int         `json:"size"`
	Count      int         `json:"count"`
	Type       string      `json:"type"`
	Op         string      `json:"redop"`
	Root       int         `json:"root"`
	OutOfPlace Measurement `json:"out_of_place"`
	InPlace    Measurement `json:"in_place"`
	// RankTimes has each rank's own Microseconds.
	RankTimes struct {
		OutOfPlace []float64 `json:"out_of_place"`
		InPlace    []float64 `json:"in_place"`
	} `json:"rank_times_us"`
}

// Measurement is the time of one call, and what the check found.
type Measurement struct {
	Microseconds float64 `json:"time_us"`
	// HostMicroseconds is how long the call took to issue.
	HostMicroseconds float64 `json:"host_time_us"`
	// The bandwidths are in 10⁹ bytes/s.
	Algorithm float64 `json:"algbw"`
	Bus       float64 `json:"busbw"`
	// Wrong counts the wrong elements on all ranks, and badRanks says where. It is nil if nothing was checked.
	Wrong    *int `json:"wrong"`
	badRanks []int
}

// finding is what one rank tells the others of a measurement.
type finding struct {
	Elapsed, Issuing time.Duration
	Wrong            int64
}

// measure returns the same row on every rank. It describes the first group, with the times of all.
func (w *worker) measure(ctx context.Context, t trial, size int) (row Row, err error) {
	width := t.typ.Scalar.Size()
	whole, part := w.fit(size, width, w.groups.first())
	row = Row{Size: whole, Count: part / width, Type: t.typ.Name, Op: t.op, Root: t.root}
	findings, err := w.timeAndCheck(ctx, w.arrange(t, size, false))
	if err != nil {
		return row, err
	}
	row.OutOfPlace, row.RankTimes.OutOfPlace = w.summarise(findings, whole)
	if findings, err = w.timeAndCheck(ctx, w.arrange(t, size, true)); err == nil {
		row.InPlace, row.RankTimes.InPlace = w.summarise(findings, whole)
	}
	return row, err
}

// timeAndCheck returns the findings of all ranks.
func (w *worker) timeAndCheck(ctx context.Context, a arrangement) ([]finding, error) {
	own, err := w.time(ctx, a)
	if err != nil {
		return nil, err
	}
	for range w.Checks {
		wrong, err := w.check(ctx, a)
		if err != nil {
			return nil, err
		}
		own.Wrong += int64(wrong)
	}
	message, _ := binary.Append(nil, binary.LittleEndian, own) // its size is fixed
	messages, err := w.rank.Comm().Exchange(ctx, message)
	if err != nil {
		return nil, err
	}
	findings := make([]finding, len(messages))
	for rank, message := range messages {
		if _, err := binary.Decode(message, binary.LittleEndian, &findings[rank]); err != nil {
			return nil, fmt.Errorf("rank %d's message: %w", rank, err)
		}
	}
	return findings, nil
}

func (w *worker) summarise(findings []finding, size int) (m Measurement, rankTimes []float64) {
	each := func(total time.Duration) float64 {
		return float64(total) / float64(w.timedCalls()) / float64(time.Microsecond)
	}
	var elapsed, issuing []time.Duration
	wrong := 0
	for rank, f := range findings {
		elapsed, issuing, rankTimes = append(elapsed, f.Elapsed), append(issuing, f.Issuing), append(rankTimes, each(f.Elapsed))
		if f.Wrong > 0 {
			wrong, m.badRanks = wrong+int(f.Wrong), append(m.badRanks, rank)
		}
	}
	if w.Checks > 0 {
		m.Wrong = &wrong
	}
	m.Microseconds, m.HostMicroseconds = each(w.Average.of(elapsed)), each(w.Average.of(issuing))
	if m.Microseconds > 0 {
		m.Algorithm = float64(size) / m.Microseconds / 1e3
		m.Bus = m.Algorithm * w.busFactor(float64(w.groups.first()))
	}
	return m, rankTimes
}
