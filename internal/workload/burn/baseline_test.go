package burn

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/device/inventory"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/placement"
)

var pastUnits = []UnitReport{{"bf16", 8192, 16384}}

// placesOn names the GPUs of a cluster after a site, so that two sites have none in common.
func placesOn(site string, r routes) (places []placement.Place) {
	for _, p := range r.places {
		places = append(places, placement.Place{Rank: p.Rank, Device: "H100", Cores: 132, Host: site + p.Host, UUID: site + p.Info.UUID})
	}
	return places
}

// pastBurn has two hosts at site "a". Rank r makes 600+r TFLOP/s, and its links 300+r, 40+r and 50+r GB/s.
func pastBurn() *Report {
	r := cluster(16, switched)
	b := &Report{Setup: placement.Setup{Schema: 1, Comm: "nccl"}, Passed: true, Finished: true, Units: pastUnits}
	for from, place := range placesOn("a", r) {
		more := float64(from)
		b.Ranks = append(b.Ranks, RankReport{Place: place, Rates: []RateReport{{TFLOPS: 600 + more}}})
		b.HostLinks = append(b.HostLinks, bandwidth.HostLinkReport{Rank: from, Upload: bandwidth.WayReport{GBPS: 50 + more}, Download: bandwidth.WayReport{GBPS: 45}})
		for to := range r.places {
			link := bandwidth.LinkReport{From: from, To: to, GBPS: 300 + more, Route: r.of(bandwidth.Pair{From: from, To: to})}
			if link.Route == network {
				link.GBPS = 40 + more
			}
			if from != to {
				b.Links = append(b.Links, link)
			}
		}
	}
	return b
}

func TestABaselineExpectsLikeOfLike(t *testing.T) {
	unlinked := func(int) inventory.Fabric { return inventory.Fabric{Kind: inventory.NoFabric, Links: new(0)} }
	asReleased := func(b *Report) {
		for at := range b.Links {
			b.Links[at].Route = ""
		}
		b.HostLinks = nil
	}
	same := func(*Report) {}
	for _, c := range []struct {
		name, site string
		routes     routes
		change     func(*Report)
		want       string // of rank 3: its rate, its links to ranks 4 and 9, and its host link
	}{
		{"the same GPUs", "a", cluster(16, switched), same, "603 303 43 {53 45}"},
		{"other and more GPUs", "b", cluster(24, switched), same, "607.5 300 40 {50 45}"},
		{"the same GPUs without their NVLink", "a", cluster(16, unlinked), same, "603 303 43 {53 45}"},
		{"other GPUs without NVLink", "b", cluster(16, unlinked), same, "607.5 0 40 {50 45}"},
		{"another transport", "a", cluster(16, switched), func(b *Report) { b.Comm = "mpi" }, "603 0 0 {53 45}"},
		{"the first release", "b", cluster(16, switched), asReleased, "607.5 300 40 {0 0}"},
	} {
		b := &Baseline{past: pastBurn()}
		c.change(b.past)
		e, err := b.expect(placesOn(c.site, c.routes), pastUnits, "nccl", c.routes)
		gputest.Must(t, err)
		if got := fmt.Sprint(e.Rates[3][0], e.Links[3][4], e.Links[3][9], e.HostLinks[3]); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestABaselineOfSomethingElseIsRefused(t *testing.T) {
	for name, change := range map[string]func(*placement.Place, *UnitReport){
		"model":     func(p *placement.Place, _ *UnitReport) { p.Device = "A100" },
		"cores":     func(p *placement.Place, _ *UnitReport) { p.Cores = 16 },
		"shared":    func(p *placement.Place, _ *UnitReport) { p.Virtual = true },
		"partition": func(p *placement.Place, _ *UnitReport) { p.Partitioned = true },
		"type":      func(_ *placement.Place, u *UnitReport) { u.DType = "f16" },
		"n":         func(_ *placement.Place, u *UnitReport) { u.N = 4096 },
		"k":         func(_ *placement.Place, u *UnitReport) { u.K = 8192 },
	} {
		r, all := cluster(1, switched), slices.Clone(pastUnits)
		places := placesOn("a", r)
		change(&places[0], &all[0])
		if _, err := (&Baseline{past: pastBurn()}).expect(places, all, "nccl", r); !inputerr.Is(err) || !strings.Contains(err.Error(), "it has bf16 (8192×8192×16384) on H100") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzBaseline(f *testing.F) {
	small := pastBurn()
	small.Ranks, small.Links, small.HostLinks = small.Ranks[:2], small.Links[:1], small.HostLinks[:1]
	seed, err := json.Marshal(small)
	if err != nil {
		f.Fatal(err)
	}
	for _, change := range [][2]string{{"", ""}, {`"to":1`, `"to":2`}, {`"tflops":600`, `"tflops":0`}, {`"units":[`, `"units":[{},`}} {
		f.Add(strings.Replace(string(seed), change[0], change[1], 1))
	}
	r := cluster(2, switched)
	f.Fuzz(func(t *testing.T, text string) {
		past, err := decodeBaseline([]byte(text))
		if err != nil {
			return
		}
		if e, err := (&Baseline{past: past}).expect(placesOn("a", r), pastUnits, "nccl", r); !past.Passed || err == nil && e.Rates[0][0] <= 0 {
			t.Errorf("got %+v", e)
		}
	})
}
