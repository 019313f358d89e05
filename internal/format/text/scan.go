package text

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"sync"
)

// maxWorkers is about where the one reader becomes the limit.
const maxWorkers = 16

var errChanged = errors.New("the file changed while it was read")

// Worker is one goroutine's part of a pass.
type Worker struct {
	// Take reports whether a line is a row. After the first pass, row is its index if it is. The line is valid until Merge returns.
	Take func(row int, line Line) (isRow bool, err error)
	// Merge, unless nil, follows each run of lines. All goroutines' calls come one at a time, in the order of the text.
	Merge func() error
}

// surveyed is what the first pass found in a block.
type surveyed struct {
	firstRow int
	checksum uint32
}

// job is a worker's block, and what came of it.
type job struct {
	Worker
	block
	running  sync.WaitGroup
	rows     int
	checksum uint32
	err      error // io.EOF at the end of the text
}

// Scan passes every line to a worker, and counts the rows. It returns the earliest line's error, or the cause if ctx ends.
func (t *Text) Scan(ctx context.Context, newWorker func() Worker) (rows int, err error) {
	t.Head = nil // its lines may be long
	lines := t.Lines()
	if lines.Err != nil {
		return 0, lines.Err
	}
	jobs := make([]job, min(runtime.GOMAXPROCS(0), maxWorkers)+1) // one is read while the others run
	for at := range jobs {
		jobs[at].Worker = newWorker()
		jobs[at].start(&lines.blocks, t.surveyed)
		defer jobs[at].running.Wait()
	}
	var found []surveyed
	for ctx.Err() == nil {
		j := &jobs[len(found)%len(jobs)]
		if j.running.Wait(); j.err == nil && j.Merge != nil {
			j.err = j.Merge()
		}
		switch {
		case errors.Is(j.err, io.EOF) && len(found) < len(t.surveyed):
			return 0, errChanged
		case errors.Is(j.err, io.EOF):
			t.surveyed = found
			return rows, nil
		case j.err != nil:
			return 0, j.err
		}
		found, rows = append(found, surveyed{rows, j.checksum}), rows+j.rows
		j.start(&lines.blocks, t.surveyed)
	}
	return 0, context.Cause(ctx)
}

// start reads the next block, and has a goroutine give its lines to the worker.
func (j *job) start(blocks *blockReader, firstPass []surveyed) {
	if j.err = blocks.next(&j.block); j.err != nil {
		return
	}
	j.running.Go(func() {
		j.checksum = crc32.ChecksumIEEE(j.data)
		switch {
		case firstPass == nil:
			j.rows, j.err = j.takeAll(j.block, 0)
		case j.index < len(firstPass) && firstPass[j.index].checksum == j.checksum:
			j.rows, j.err = j.takeAll(j.block, firstPass[j.index].firstRow)
		default:
			j.err = errChanged
		}
	})
}

func (w Worker) takeAll(b block, firstRow int) (rows int, err error) {
	for isRow := false; len(b.data) > 0 && err == nil; {
		if isRow, err = w.Take(firstRow+rows, b.cutLine()); isRow {
			rows++
		}
	}
	return rows, err
}
