package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

type nodesView struct{ Facts []fact }

func (s *Server) cluster(_ *http.Request, p *page) error {
	var alive, voters, running int
	var sum spec.Resources
	for _, node := range p.Cluster.Nodes {
		if node.Voter {
			voters++
		}
		if node.State != spec.Dead {
			alive, running = alive+1, running+node.Running
			sum.Slots, sum.Memory, sum.ScratchFree = sum.Slots+node.Slots, sum.Memory+node.Memory, sum.ScratchFree+node.ScratchFree
		}
	}
	facts := []fact{{"Nodes", fmt.Sprint(alive, " alive"), fmt.Sprint(len(p.Cluster.Nodes)-alive, " dead")}}
	switch {
	case p.Cluster.Trouble() != "":
	case p.Cluster.Tolerates == 0:
		facts = append(facts, fact{"Can lose", "no voter", "that takes three live nodes"})
	default:
		facts = append(facts, fact{"Can lose", printable.Count(p.Cluster.Tolerates, "voter"), fmt.Sprint("of ", voters, ", and still work")})
	}
	if sum.Slots > 0 { // Resources are unknown until nodes have reported them to a leader.
		facts = append(facts,
			fact{"Slots", fmt.Sprint(running, " busy"), fmt.Sprint("of ", sum.Slots)},
			fact{"Memory", size(sum.Memory), "for tasks' buffers"},
			fact{"Scratch space", size(sum.ScratchFree), "free"})
	}
	p.Title, p.Nodes = "Cluster", &nodesView{facts}
	return nil
}

type jobsView struct {
	Filters []link
	Rows    []spec.Status
	Pager   pager
}

func (s *Server) jobs(r *http.Request, p *page) error {
	jobs, err := s.source.client().Jobs(r.Context())
	if err != nil {
		return err
	}
	wanted := spec.State(r.URL.Query().Get("state"))
	counts := map[spec.State]int{}
	for _, job := range jobs {
		counts[job.State]++
	}
	view := &jobsView{Filters: []link{{fmt.Sprint("all ", len(jobs)), p.Base, wanted == ""}}}
	for _, state := range []spec.State{spec.Running, spec.Queued, spec.Succeeded, spec.Failed, spec.Cancelled} {
		view.Filters = append(view.Filters, link{fmt.Sprint(state, " ", counts[state]), "?state=" + string(state), state == wanted})
	}

	jobs = slices.DeleteFunc(jobs, func(job spec.Status) bool { return wanted != "" && job.State != wanted })
	slices.Reverse(jobs)
	rank := map[spec.State]int{spec.Running: -1} // Thousands of newer jobs may be queued behind those that run.
	slices.SortStableFunc(jobs, func(a, b spec.Status) int { return cmp.Compare(rank[a.State], rank[b.State]) })
	view.Rows, view.Pager = paginate(jobs, 50, r.URL.Query())
	p.Title, p.Jobs = "Jobs", view
	return nil
}

// pager says which rows of a table are shown, counted from 1, and links to the previous and next pages.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate returns the rows that a query asks for. Without a query it gives no links.
func paginate[T any](rows []T, each int, query url.Values) ([]T, pager) {
	skip, _ := strconv.Atoi(query.Get("skip"))
	skip = min(max(skip, 0), max(0, len(rows)-1)/each*each)
	p := pager{First: skip + 1, Last: min(skip+each, len(rows)), Total: len(rows)}
	if skip > 0 {
		p.Previous = withParam(query, "skip", strconv.Itoa(max(0, skip-each)))
	}
	if query != nil && p.Last < p.Total {
		p.Next = withParam(query, "skip", strconv.Itoa(p.Last))
	}
	return rows[skip:p.Last], p
}

// withParam returns a link to the same page with one query parameter changed.
func withParam(query url.Values, name, value string) string {
	changed := url.Values{name: {value}}
	for other, values := range query {
		if other != name {
			changed[other] = values
		}
	}
	return "?" + changed.Encode()
}
