package spotcheck

import (
	"fmt"
	"sort"
	"sync"
)

// shard gathers the evidence about rows [from, to), from many goroutines.
type shard struct {
	from, to int

	mutex     sync.Mutex
	suspects  []suspect
	wrongRows []int
	example   *element // the first wrong one in row-major order
	diagnosis string
}

func (p *product) shardOf(row int) *shard {
	return p.shards[sort.Search(len(p.shards), func(s int) bool { return row < p.shards[s].to })]
}

func (s *shard) suspect(strip suspect) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.suspects = append(s.suspects, strip)
}

func (s *shard) convict(e element) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.wrongRows = append(s.wrongRows, e.i)
	if s.example == nil || e.i < s.example.i || e.i == s.example.i && e.j < s.example.j {
		s.example = &e
	}
}

func (s *shard) detail() string {
	if s.diagnosis != "" {
		return s.diagnosis
	}
	e := s.example
	text := fmt.Sprintf("C[%d, %d] is %.*g but should be %.*g", e.i, e.j, e.digits(), e.got, e.digits(), e.exact)
	if finite(e.exact) {
		text += fmt.Sprintf(" ± %.2g", e.limit)
	}
	return text
}
