package engine

import (
	"time"

	"github.com/matmul/matmul/internal/engine/plan"
)

// MaxPanels is the most that steps are cut into to hide their messages. With twice as many, the smaller products cost an H100 another 5 to 12%.
const MaxPanels = 4

// Trial times a step in some number of panels. It returns the time of the whole step
// and that of the slowest rank's products, which must be the same on all ranks.
type Trial func(panels int) (whole, products time.Duration, err error)

// ChoosePanels is for steps that will be repeated, and so can be tried rather than
// estimated. It doubles the panels for as long as the gather is exposed and they hide it.
func (p *Planner) ChoosePanels(product plan.Product, try Trial) (int, error) {
	const slowest, exposed, minRows = time.Second, 0.02, 64
	limit := min(MaxPanels, product.Largest().M/minRows)
	if p.Serial || product.Ranks() == 1 || limit < 2 {
		return 1, nil
	}
	panels := 1
	whole, products, err := try(panels)
	for err == nil && 2*panels <= limit && whole <= slowest && float64(whole-products) >= exposed*float64(whole) {
		before := whole
		whole, products, err = try(2 * panels)
		if whole >= before {
			break
		}
		panels *= 2
	}
	return panels, err
}
