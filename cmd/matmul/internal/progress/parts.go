package progress

import (
	"fmt"
	"sync/atomic"
	"time"
)

// minLogInterval is the least time between two lines in a log. They also differ by a percent, so there are at most a hundred.
const minLogInterval = 5 * time.Second

// Parts shows how far work in several equal parts has come: in the line, or where that isn't shown, in lines that stay.
type Parts struct {
	line  *Line
	noun  string
	count int
	// prefix comes before each stage.
	prefix atomic.Pointer[string]

	begun, logged time.Time
	loggedPercent int
}

// Parts returns the progress of work in count parts. With one part, only its stages are shown.
func (l *Line) Parts(noun string, count int) *Parts {
	p := &Parts{line: l, noun: noun, count: count}
	p.prefix.Store(new(""))
	return p
}

// Begin is called at the start of each part, which counts from 0.
func (p *Parts) Begin(index int, now time.Time) {
	if p.count == 1 {
		return
	}
	percent := 100 * index / p.count
	text := fmt.Sprintf("%s %d of %d", p.noun, index+1, p.count)
	if index == 0 {
		p.begun, p.logged = now, now
	} else {
		left := float64(now.Sub(p.begun)) / float64(index) * float64(p.count-index)
		text += fmt.Sprintf(", %d%% done, about %v left", percent, time.Duration(min(left, 1<<62)).Round(time.Second))
	}
	p.prefix.Store(new(text + ": "))
	p.line.Set(text)
	if p.line.erase == "" && percent > p.loggedPercent && now.Sub(p.logged) >= minLogInterval {
		p.line.Print("matmul: " + text)
		p.logged, p.loggedPercent = now, percent
	}
}

// Stage shows what is being done within the part. Any goroutine may call it.
func (p *Parts) Stage(stage string) { p.line.Set(*p.prefix.Load() + stage) }
