// Sessions cuts each user's clicks into visits, which end after half an hour without a click.
// Its input is JSON Lines such as {"user": "ann", "time": "2025-01-31T09:00:00Z", "page": "/"}.
//
//	shuffled run ./examples/sessions -i clicks.jsonl
package main

import (
	"iter"
	"time"

	"github.com/shuffled/shuffled/jobs"
)

const longestPause = 30 * time.Minute

type click struct {
	User string    `json:"user"`
	Time time.Time `json:"time"`
	Page string    `json:"page"`
}

type session struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Landing string    `json:"landing"`
	Clicks  int       `json:"clicks"`
}

func main() {
	jobs.Main(sessions(jobs.JSONLines[click]()))
}

func sessions(clicks jobs.Input[click]) jobs.Reduced[string, session] {
	inTimeOrder := jobs.OrderBy(jobs.Map(clicks, byUser), func(c click) time.Time { return c.Time })
	return jobs.Reduce(inTimeOrder, cut)
}

func byUser(t *jobs.Task[string, click], c click) error {
	t.Emit(c.User, c)
	return nil
}

func cut(t *jobs.Task[string, session], user string, clicks iter.Seq[click]) error {
	var open session
	for c := range clicks {
		if open.Clicks > 0 && c.Time.Sub(open.End) > longestPause {
			t.Emit(user, open)
			open = session{}
		}
		if open.Clicks == 0 {
			open = session{Start: c.Time, Landing: c.Page}
		}
		open.End = c.Time
		open.Clicks++
	}
	t.Emit(user, open)
	return nil
}
