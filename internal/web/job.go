package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shuffled/shuffled/internal/advice"
	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/printable"
)

type jobView struct {
	api.Status
	// URL is the page's own path. It is empty in a report.
	URL      string
	Facts    []fact
	Advice   []advice.Advice
	Timeline *timeline
	Shuffles []shuffleView
	// Missing counts the attempts that the job launched and no node has told of.
	Missing  int
	Rows     []attemptRow
	Pager    pager
	Find     string
	Counters []counterGroup
	// Logs are in reports only.
	Logs []attemptView
}

type attemptRow struct {
	*api.Attempt
	Took time.Duration
	Note string
}

type counterGroup struct {
	Name     string
	Counters api.Counters
}

func (s *Server) job(r *http.Request, p *page) error {
	status, err := s.source.client().Status(r.Context(), r.PathValue("job"))
	if err != nil {
		return err
	}
	attempts, err := s.source.attempts(r.Context(), status.ID)
	if err != nil {
		return err
	}
	p.Job = newJobView(status, attempts, p.Base+"jobs/"+status.ID, r.URL.Query())
	p.Title, p.Live = fmt.Sprintf("%s (%s)", status.Name, status.State), !status.State.Ended() || slices.ContainsFunc(attempts, isRunning)
	return nil
}

func isRunning(a api.Attempt) bool { return a.State == api.Running }

// newJobView describes a job. A report has neither a path nor a query.
func newJobView(status api.Status, attempts []api.Attempt, path string, query url.Values) *jobView {
	now := time.Now()
	v := &jobView{
		Status: status, URL: path, Facts: factsOf(status), Advice: advice.For(status, attempts),
		Timeline: newTimeline(status, attempts, now, path, query), Counters: groupCounters(status.Counters, status.UserCounters),
		Find: query.Get("find"),
	}
	for i := range status.Steps {
		if shuffle, ok := newShuffleView(status, i, attempts); ok {
			v.Shuffles = append(v.Shuffles, shuffle)
		}
	}
	if status.State.Ended() {
		v.Missing = missing(status.Counters, attempts)
	}
	rows := 12
	if path == "" {
		rows = 50 // since it has no next page
	}
	v.Rows, v.Pager = paginate(notable(attempts, v.Find, now), rows, query)
	return v
}

func factsOf(status api.Status) []fact {
	if len(status.Steps) == 0 {
		return nil
	}
	c, first, last := status.Counters, status.Steps[0].Counters, status.Steps[len(status.Steps)-1]
	queued := "all of it queued"
	if !status.Started.IsZero() {
		queued = elapsed(status.Submitted, status.Started) + " of it queued"
	}
	return []fact{
		{"Time", elapsed(status.Submitted, status.Ended), queued},
		{"Read", size(first[api.BytesRead]), printable.Count(first[api.MapInputRecords], "record")},
		{"Shuffled", size(c[api.ReduceShuffleBytes]), size(c[api.RemoteShuffleBytes]) + " between nodes"},
		{"Wrote", size(last.Counters[api.BytesWritten]), printable.Count(last.Written(), "record")},
		{"Spills", humanize.Comma(c[api.MapSpills]), printable.Count(c[api.MemoryToDiskMerges]+c[api.DiskToDiskMerges], "merge") + " to disk"},
		{"Failed attempts", humanize.Comma(c[api.NumFailedMaps] + c[api.NumFailedReduces]), humanize.Comma(c[api.NumKilledMaps]+c[api.NumKilledReduces]) + " stopped or lost"},
	}
}

func missing(c api.Counters, attempts []api.Attempt) int {
	n := int(c[api.TotalLaunchedMaps] + c[api.TotalLaunchedReduces])
	for i := range attempts {
		if kind := attempts[i].ID.Task.Kind; kind == api.KindMap || kind == api.KindReduce {
			n--
		}
	}
	// An attempt that was stopped before it had a slot has left no record anywhere.
	return max(0, n-int(c[api.NumKilledMaps]+c[api.NumKilledReduces]))
}

// notable lists the attempts that a search finds: the failed, the lost and the running ones first, then the slowest.
func notable(attempts []api.Attempt, search string, now time.Time) []attemptRow {
	var rows []attemptRow
	for i := range attempts {
		if a := &attempts[i]; matches(a, search) {
			rows = append(rows, attemptRow{a, endOf(a, now).Sub(a.Started), noteOn(a)})
		}
	}
	rank := map[api.State]int{api.Failed: -3, lost: -2, api.Running: -1}
	slices.SortFunc(rows, func(a, b attemptRow) int {
		return cmp.Or(cmp.Compare(rank[a.State], rank[b.State]), cmp.Compare(b.Took, a.Took), cmp.Compare(a.ID.Serial, b.ID.Serial))
	})
	return rows
}

// matches reports whether each word is the attempt's node or state, its task written as map-3, or a part of its ID.
func matches(a *api.Attempt, search string) bool {
	for word := range strings.FieldsSeq(search) {
		task := fmt.Sprintf("%s-%d", a.ID.Task.Kind, a.ID.Task.Index)
		if word != a.Node && word != string(a.State) && word != task && !strings.Contains(a.ID.String(), word) {
			return false
		}
	}
	return true
}

// endOf allows for a node's clock that is ahead of ours.
func endOf(a *api.Attempt, now time.Time) time.Time {
	end := cmp.Or(a.Ended, now)
	if end.Before(a.Started) {
		return a.Started
	}
	return end
}

func noteOn(a *api.Attempt) string {
	var notes []string
	if a.Speculative {
		notes = append(notes, "speculative")
	}
	switch {
	case a.Failure != nil:
		first, _, _ := strings.Cut(a.Failure.Message, "\n")
		notes = append(notes, first)
	case a.State == lost:
		notes = append(notes, "its node stopped answering")
	case a.State == api.Running:
		notes = append(notes, strings.TrimSpace(fmt.Sprint(a.Progress.Phase, " ", percent(a.Progress.Done), " ", a.Progress.Status)))
	}
	return strings.Join(notes, "; ")
}

// groupCounters puts the job's own counters first, and leaves out those of the engine that are zero.
func groupCounters(engine api.Counters, user api.UserCounters) (groups []counterGroup) {
	for _, name := range slices.Sorted(maps.Keys(user)) {
		groups = append(groups, counterGroup{name, user[name]})
	}
	engine = maps.Clone(engine)
	maps.DeleteFunc(engine, func(_ string, n int64) bool { return n == 0 })
	if len(engine) > 0 {
		groups = append(groups, counterGroup{"Engine", engine})
	}
	return groups
}
