package consensus

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

// Leader returns the ID of the leader, or "" if this server knows of none.
func (l *Log) Leader() string {
	_, id := l.raft.LeaderWithID()
	return string(id)
}

// VerifyLeader returns nil if a majority of the voters still follows this server, and its Machine holds all that was
// committed before the call. It commits an empty entry, since Raft's own VerifyLeader also counts non-voters' answers.
func (l *Log) VerifyLeader(ctx context.Context) error {
	return l.await(ctx, func() raft.Future { return l.raft.Barrier(0) })
}

// TransferLeadership makes another voter the leader.
func (l *Log) TransferLeadership(ctx context.Context, successor string) error {
	return l.await(ctx, func() raft.Future {
		return l.raft.LeadershipTransferToServer(raft.ServerID(successor), raft.ServerAddress(successor))
	})
}

// Lead calls lead once for each term that this server wins, when the Machine holds all that earlier terms
// committed. The context that lead gets ends with the term, and no call starts before the last has returned.
// Lead returns when ctx ends or the Log closes.
func (l *Log) Lead(ctx context.Context, lead func(ctx context.Context, term uint64)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	for {
		var term uint64
		if !l.waitUntil(ctx, func() bool { term = l.raft.CurrentTerm(); return l.leads(term) }) {
			return
		}
		l.leadTerm(ctx, term, lead)
	}
}

func (l *Log) leadTerm(ctx context.Context, term uint64, lead func(context.Context, uint64)) {
	ctx, cancel := context.WithCancel(ctx)
	var leading sync.WaitGroup
	leading.Go(func() {
		// Raft refuses a barrier during a leadership transfer. The transfer may fail, so keep trying.
		for l.VerifyLeader(ctx) != nil {
			if !wake.Sleep(ctx, redialPause) {
				return
			}
		}
		if l.leads(term) {
			lead(ctx, term)
		}
	})
	l.waitUntil(ctx, func() bool { return !l.leads(term) })
	cancel()
	leading.Wait()
}

func (l *Log) leads(term uint64) bool {
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == term
}

// waitUntil tests the condition at every change, and returns false if ctx ends first.
func (l *Log) waitUntil(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		changed := l.changed.Next()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// observe is registered as the filter of a Raft observer, so Raft calls it directly and no event is queued.
func (l *Log) observe(observation *raft.Observation) bool {
	switch observation.Data.(type) {
	case raft.RaftState, raft.LeaderObservation:
		l.signal()
	}
	return false
}

func (l *Log) signal() {
	l.changed.Notify()
	if l.onChange != nil {
		l.onChange()
	}
}

// expireElectionTimer makes a follower check at once whether it has a leader, and start an election if not. Raft has no call
// for that, but does it whenever its timeout is lowered.
func (l *Log) expireElectionTimer() {
	config := l.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{l.timeout + 1, l.timeout} {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		_ = l.raft.ReloadConfig(config) // valid, since Open took the same timeout
	}
}
