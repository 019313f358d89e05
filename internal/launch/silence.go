package launch

import (
	"slices"
	"strconv"
	"time"
)

// hostMap has the host of each process.
type hostMap []string

// unknownHosts puts each process on a host of its own, which is the cautious guess until the handshake.
func unknownHosts(processes int) hostMap {
	hosts := make(hostMap, processes)
	for process := range hosts {
		hosts[process] = strconv.Itoa(process)
	}
	return hosts
}

func hostsOf(places []Place) hostMap {
	hosts := make(hostMap, places[len(places)-1].Process+1)
	for _, place := range places {
		hosts[place.Process] = place.Host
	}
	return hosts
}

// judgeSilence says whether the lost processes are to blame, given those that this one still hears, itself included.
// Each side of a broken link finds the other silent, so a whole host is blamed only by a majority of the hosts.
func (hosts hostMap) judgeSilence(heard, lost []int) reason {
	reached := map[string]bool{}
	for _, process := range heard {
		reached[hosts[process]] = true
	}
	hostLost := slices.ContainsFunc(lost, func(process int) bool { return !reached[hosts[process]] })
	if hostLost && 2*len(reached) <= len(slices.Compact(slices.Sorted(slices.Values(hosts)))) {
		return cutOff
	}
	return silent
}

// toldOfLostLeader returns whom a process tells that it can't hear process 0. One process speaks for
// each host, and those on process 0's host need no telling, since no link lies between them and it.
func (hosts hostMap) toldOfLostLeader(sender int) (told []int) {
	if slices.Contains(hosts[1:sender], hosts[sender]) {
		return nil
	}
	for process, host := range hosts {
		if host != hosts[0] && host != hosts[sender] {
			told = append(told, process)
		}
	}
	return told
}

// suspects returns the ranks of the whole job that are likeliest to hold it up.
func (h *heartbeat) suspects() suspects {
	all := suspectsAmong(h.localRanks())
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if time.Since(h.listened) > h.config.Timeout/2 {
		return suspects{} // this process was stopped or MPI is blocked, so what was heard is stale
	}
	answering := append([]int{h.world.Rank()}, h.witnesses...)
	var lost []int
	for process, peer := range h.heard {
		switch {
		case process == h.world.Rank():
		case h.isSilent(process):
			lost = append(lost, process)
		default:
			answering = append(answering, process)
			all = all.merge(peer.Suspects)
		}
	}
	if lost == nil {
		all.Ranks = slices.Compact(slices.Sorted(slices.Values(all.Ranks)))
		return all
	}
	all = suspects{Reason: h.hosts.judgeSilence(answering, lost)}
	for _, process := range lost {
		for local := range h.config.Ranks {
			all.Ranks = append(all.Ranks, process*h.config.Ranks+local)
		}
	}
	return all
}
