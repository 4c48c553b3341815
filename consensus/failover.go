package consensus

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

// Left to itself, Raft takes up to three timeouts to notice a dead leader, and up to two more if the first to notice is refused by
// those that have not. This file replaces a leader as soon as a majority has lost it:
//
//  1. A follower forgets its leader after one timeout of silence, or at once if the leader's port refuses connections.
//  2. It asks for pre-votes until a majority grants them. Only a server without a leader does, so one follower's mistake is harmless.
//  3. It waits for its turn, so that the vote is not split, and stands unless another has.
//
// If that elects nobody, Raft's own timers still do.

// A reign is a leader and its term.
type reign struct {
	leader string
	term   uint64
}

// LostLeader returns the ID of the previous term's leader if this server gave it up for dead, and otherwise "".
func (l *Log) LostLeader() string {
	if lost := l.lost.Load(); lost != nil && lost.term+1 == l.raft.CurrentTerm() {
		return lost.leader
	}
	return ""
}

func (l *Log) watchLeader() {
	var r reign
	follows := func() bool {
		r = reign{term: l.raft.CurrentTerm(), leader: l.Leader()}
		return r.leader != "" && r.leader != l.id
	}
	for l.waitUntil(l.ctx, follows) {
		l.lost.Store(nil)
		if l.awaitLoss(r) {
			l.lost.Store(new(r))
			l.forgetLeader(r.term)
			l.campaign(r)
		}
	}
}

// awaitLoss returns true once the leader is silent or gone, and false if the reign ends in another way.
func (l *Log) awaitLoss(r reign) bool {
	for began := time.Now(); l.ctx.Err() == nil; {
		changed := l.changed.Next()
		left := l.timeout - min(time.Since(began), time.Since(l.raft.LastContact()))
		if same := l.raft.CurrentTerm() == r.term; !same || left <= 0 || l.Leader() != r.leader {
			return same && left <= 0
		}
		select {
		case <-l.transport.hungUp:
			if l.refuses(r.leader, left) {
				return true
			}
		case <-time.After(left):
		case <-changed:
		case <-l.ctx.Done():
		}
	}
	return false
}

// refuses reports whether a server's host says that nothing listens on its port. A process that is dying may still accept a
// connection, and then drop it.
func (l *Log) refuses(id string, limit time.Duration) bool {
	conn, err := streams{l.transport}.Dial(raft.ServerAddress(id), limit)
	if err == nil {
		_ = conn.Close()
	}
	return slices.ContainsFunc([]error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF}, func(gone error) bool { return errors.Is(err, gone) })
}

// campaign makes this server stand for election, if it is a voter and a majority loses the leader within a timeout.
func (l *Log) campaign(lost reign) {
	ctx, cancel := context.WithTimeout(l.ctx, l.timeout)
	defer cancel()
	all := voters(l.Servers())
	majority := len(all)/2 + 1
	survivors := slices.DeleteFunc(all, func(id string) bool { return id == lost.leader })
	turn := slices.Index(survivors, l.id)
	if turn < 0 {
		return
	}
	vacant := func() bool { return l.Leader() == "" && l.raft.CurrentTerm() == lost.term }
	var grants atomic.Int64
	for _, id := range survivors {
		l.watching.Go(func() {
			for id != l.id && !l.grantsPreVote(id, lost.term+1) {
				if !wake.Sleep(ctx, preVotePause) {
					return
				}
			}
			grants.Add(1)
			l.changed.Notify()
		})
	}
	decided := func() bool { return int(grants.Load()) >= majority || !vacant() }
	if l.waitUntil(ctx, decided) && vacant() && wake.Sleep(l.ctx, time.Duration(turn)*turnLength) && vacant() {
		l.transport.deliver(&raft.TimeoutNowRequest{RPCHeader: anonymous})
	}
}

const (
	preVotePause = 10 * time.Millisecond
	// turnLength is the time that a voter has for its requests to reach the next, before that one stands too.
	turnLength = 40 * time.Millisecond
)

var anonymous = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// forgetLeader makes this server a follower of nobody, until the next heartbeat. Raft has no call for that, but takes its
// leader's name from each heartbeat, and this one names none. Raft ignores it if the term is over.
func (l *Log) forgetLeader(term uint64) {
	l.transport.deliver(&raft.AppendEntriesRequest{RPCHeader: anonymous, Term: term})
}

// grantsPreVote asks a server whether it would vote for this one in that term. Asking changes nothing there.
func (l *Log) grantsPreVote(id string, term uint64) bool {
	request := raft.RequestPreVoteRequest{RPCHeader: anonymous, Term: term, LastLogIndex: l.raft.LastIndex()}
	request.ID, request.Addr = []byte(l.id), []byte(l.id)
	stats := l.raft.Stats()
	for _, name := range []string{"last_log_term", "last_snapshot_term"} {
		last, _ := strconv.ParseUint(stats[name], 10, 64)
		request.LastLogTerm = max(request.LastLogTerm, last)
	}
	var response raft.RequestPreVoteResponse
	return l.transport.RequestPreVote(raft.ServerID(id), raft.ServerAddress(id), &request, &response) == nil && response.Granted
}
