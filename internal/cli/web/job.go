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

	"github.com/shuffled/shuffled/internal/client/advice"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

type jobView struct {
	spec.Status
	// URL is the page's own path. It is empty in a report.
	URL    string
	Facts  []fact
	Advice []advice.Advice
	// Cache holds the steps that have been planned with a cache.
	Cache    []spec.StepStatus
	Timeline *timeline
	Shuffles []shuffleView
	// Missing counts the attempts that the job launched but no node has a record of. The records may be on DeadNodes.
	Missing   int
	DeadNodes string
	Rows      []attemptRow
	Pager     pager
	Find      string
	Counters  []counterGroup
	// Logs are in reports only.
	Logs []attemptView
}

type attemptRow struct {
	*spec.Attempt
	Took time.Duration
	Note string
}

type counterGroup struct {
	Name     string
	Counters spec.Counters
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
	p.Job = newJobView(status, attempts, p.Cluster.Nodes, p.Base+"jobs/"+status.ID, r.URL.Query())
	p.Title, p.Live = fmt.Sprintf("%s (%s)", status.Name, status.State), !status.State.Ended() || slices.ContainsFunc(attempts, isRunning)
	return nil
}

func isRunning(a spec.Attempt) bool { return a.State == spec.Running }

// newJobView prepares a job's page. For a report, path is "" and query is nil.
func newJobView(status spec.Status, attempts []spec.Attempt, nodes []spec.Node, path string, query url.Values) *jobView {
	now, summary := time.Now(), spec.Summarize(attempts)
	v := &jobView{
		Status: status, URL: path, Facts: factsOf(status, summary), Advice: advice.For(status, summary),
		Timeline: newTimeline(status, attempts, now, path, query), Counters: groupCounters(status.Counters, status.UserCounters),
		Find: query.Get("find"), DeadNodes: deadNodes(nodes),
	}
	for i, step := range status.Steps {
		if step.CacheNote != "" {
			v.Cache = append(v.Cache, step)
		}
		if shuffle, ok := newShuffleView(status, i, attempts, summary); ok {
			v.Shuffles = append(v.Shuffles, shuffle)
		}
	}
	if status.State.Ended() || v.DeadNodes != "" { // Otherwise the missing attempts are only about to start.
		v.Missing = missing(status.Counters, attempts)
	}
	rows := 12
	if path == "" {
		rows = 50 // A report has no next page.
	}
	v.Rows, v.Pager = paginate(attemptRows(attempts, v.Find, now), rows, query)
	return v
}

func factsOf(status spec.Status, summary spec.Summary) []fact {
	if len(status.Steps) == 0 {
		return nil
	}
	c, first := status.Counters, status.Steps[0].Counters
	failed, stopped := summary.Unsuccessful(c)
	queued := "all of it queued"
	if !status.Started.IsZero() {
		queued = printable.Elapsed(status.Submitted, status.Started) + " of it queued"
	}
	return []fact{
		{"Time", printable.Elapsed(status.Submitted, status.Ended), queued},
		{"Read", size(first[spec.BytesRead]), printable.Count(first[spec.MapInputRecords], "record")},
		{"Shuffled", size(c[spec.ReduceShuffleBytes]), size(c[spec.RemoteShuffleBytes]) + " between nodes"},
		written(status),
		{"Spills", humanize.Comma(c[spec.MapSpills]), printable.Count(c[spec.MemoryToDiskMerges]+c[spec.DiskToDiskMerges], "merge") + " to disk"},
		{"Failed attempts", humanize.Comma(failed), humanize.Comma(stopped) + " stopped or lost"},
	}
}

// written describes the job's output. What finished tasks have written does not count as output until the job has succeeded.
func written(status spec.Status) fact {
	last := status.Steps[len(status.Steps)-1]
	bytes, records := size(last.Counters[spec.BytesWritten]), printable.Count(last.Written(), "record")
	switch status.State {
	case spec.Succeeded:
		return fact{"Wrote", bytes, records}
	case spec.Cancelled:
		return fact{"Wrote", "nothing", "the output is as it was"}
	case spec.Failed: // If it failed while it published, its error says what became of the output.
		return fact{"Wrote", "no result", "see the error"}
	default:
		return fact{"To publish", bytes, records + " so far"}
	}
}

func missing(c spec.Counters, attempts []spec.Attempt) int {
	n := int(c[spec.TotalLaunchedMaps] + c[spec.TotalLaunchedReduces])
	for i := range attempts {
		if isMapOrReduce(&attempts[i]) {
			n--
		}
	}
	return max(0, n)
}

func deadNodes(nodes []spec.Node) string {
	var names []string
	for _, node := range nodes {
		if node.State == spec.Dead {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, ", ")
}

// attemptRows lists the attempts that match a search: failed, lost and running ones first, then the slowest.
func attemptRows(attempts []spec.Attempt, search string, now time.Time) []attemptRow {
	var rows []attemptRow
	matches := matcher(search)
	for i := range attempts {
		if a := &attempts[i]; matches(a) {
			rows = append(rows, attemptRow{a, endOf(a, now).Sub(a.Started), noteOn(a)})
		}
	}
	rank := map[spec.State]int{spec.Failed: -3, spec.Lost: -2, spec.Running: -1}
	slices.SortFunc(rows, func(a, b attemptRow) int {
		return cmp.Or(cmp.Compare(rank[a.State], rank[b.State]), cmp.Compare(b.Took, a.Took), cmp.Compare(a.ID.Serial, b.ID.Serial))
	})
	return rows
}

// matcher accepts the attempts that match every word of a search: a node, a state, or tasks as `shuffled logs --task` names them.
// Any other word may be a part of an attempt's ID.
func matcher(search string) func(*spec.Attempt) bool {
	var tests []func(*spec.Attempt) bool
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		tasks, namesTasks := spec.ParseTaskFilter(word)
		tests = append(tests, func(a *spec.Attempt) bool {
			switch {
			case strings.EqualFold(word, a.Node) || word == string(a.State) || word == "speculative" && a.Speculative:
				return true
			case namesTasks:
				return tasks.Matches(a.ID)
			default:
				return strings.Contains(a.ID.String(), word)
			}
		})
	}
	return func(a *spec.Attempt) bool {
		return !slices.ContainsFunc(tests, func(test func(*spec.Attempt) bool) bool { return !test(a) })
	}
}

// endOf returns when an attempt ended, or now if it is running. It is never before the start, even if the node's clock is ahead of ours.
func endOf(a *spec.Attempt, now time.Time) time.Time {
	end := cmp.Or(a.Ended, now)
	if end.Before(a.Started) {
		return a.Started
	}
	return end
}

func noteOn(a *spec.Attempt) string {
	var notes []string
	if a.Speculative {
		notes = append(notes, "speculative")
	}
	switch {
	case a.Failure != nil:
		first, _, _ := strings.Cut(a.Failure.Message, "\n")
		notes = append(notes, first)
	case a.State == spec.Lost:
		notes = append(notes, "its node stopped answering")
	case a.State == spec.Running:
		notes = append(notes, strings.TrimSpace(fmt.Sprint(a.Progress.Phase, " ", percent(a.Progress.Done), " ", a.Progress.Status)))
	}
	return strings.Join(notes, "; ")
}

// groupCounters puts the job's own counters first, and leaves out those of the engine that are zero.
func groupCounters(engine spec.Counters, user spec.UserCounters) (groups []counterGroup) {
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
