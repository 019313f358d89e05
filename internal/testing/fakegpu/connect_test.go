package fakegpu

import "testing"

// connectedEarly requires that NCCL made no connection after the last reading of free memory, which comes before any
// timing, and that the given number of ordered pairs were connected for messages.
func (o outcome) connectedEarly(pairs int) {
	o.t.Helper()
	equal(o.t, "connections after free memory was read", o.ledger.of("uncounted").total(), 0)
	equal(o.t, "connected senders", o.ledger.of("connected").named("send").total(), pairs)
	equal(o.t, "connected receivers", o.ledger.of("connected").named("receive").total(), pairs)
}

func TestOnlyThePairsInUseConnectAndEarly(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for words, pairs := range map[string]int{"all_reduce": 0, "sendrecv": 8, "all_gather -algo ring": 8, "all_reduce -algo naive": 8 * 7, "alltoall": 8 * 7, "gather": 7} {
			t.Run(words, func(t *testing.T) { s.sweep(t, words).exits(0).clean().connectedEarly(pairs) })
		}
		s.multiply(t, "").exits(0).clean().connectedEarly(0)
	})
}

func TestConnectionsCountInTheMemoryFit(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		// A ring's four connections leave 2 MiB, in which this sweep doesn't fit. Without them it would.
		s.sweep(t, "sendrecv -b 1M -e 1M", "FAKE_MEMORY_MIB=42", "FAKE_CONNECTION_MIB=10").exits(2, "use a smaller -e").clean()
	})
}

func TestTheUserMayHaveNCCLConnectLate(t *testing.T) {
	t.Parallel()
	o := cuda13.multiply(t, "", "NCCL_RUNTIME_CONNECT=1")
	o.verified()
	equal(t, "late trees and rings", o.ledger.of("uncounted").total(), 2*8)
}
