package progress

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// gauge is the progress of one phase of a step.
type gauge struct {
	phase spec.Phase
	done  float64
	tasks string
	bytes int64 // the total that the phase processes, or an estimate
}

// currentStep returns the first step that has not succeeded, or else the last.
func currentStep(status spec.Status) int {
	i := slices.IndexFunc(status.Steps, func(s spec.StepStatus) bool { return s.State != spec.Succeeded })
	if i < 0 {
		return len(status.Steps) - 1
	}
	return i
}

// gauges returns nothing until the current step is planned.
func gauges(status spec.Status) []gauge {
	i := currentStep(status)
	if i < 0 || status.Steps[i].Maps.Total+status.Steps[i].Reduces.Total == 0 {
		return nil
	}
	step := status.Steps[i]
	count := func(t spec.Tasks) string { return fmt.Sprintf("%d/%d", t.Done, t.Total) }
	all := []gauge{{spec.PhaseMap, step.MapProgress, count(step.Maps), step.InputBytes}}
	if step.Reduces.Total == 0 {
		return all
	}
	shuffled := step.Counters[spec.MapOutputMaterializedBytes] / int64(max(step.Maps.Done, 1)) * int64(step.Maps.Total)
	return append(all, gauge{spec.PhaseCopy, step.CopyProgress, "", shuffled}, gauge{spec.PhaseReduce, step.ReduceProgress, count(step.Reduces), shuffled})
}

// rateMeters hold a starting point for each phase of the current step, from which its rate is measured. The point keeps being reset until
// the phase starts to advance.
type rateMeters struct {
	step  int
	marks [3]mark // in the order of gauges
}

type mark struct {
	at   time.Time
	done float64
}

func (m *rateMeters) observe(status spec.Status, now time.Time) {
	if step := currentStep(status); step != m.step {
		*m = rateMeters{step: step}
	}
	for i, g := range gauges(status) {
		if m.marks[i].at.IsZero() || g.done <= m.marks[i].done {
			m.marks[i] = mark{now, g.done}
		}
	}
}

// pace formats a phase's bytes per second and time left, or returns "" if the phase is not advancing.
func (m mark) pace(g gauge, now time.Time) string {
	perSecond := (g.done - m.done) / now.Sub(m.at).Seconds()
	if g.done <= m.done || g.done >= 1 || !now.After(m.at) {
		return ""
	}
	left := fmt.Sprint(time.Duration(min((1-g.done)/perSecond+1, 1e9))*time.Second, " left")
	if g.bytes == 0 {
		return left
	}
	return fmt.Sprintf("%s/s, %s", spec.Size(perSecond*float64(g.bytes)), left)
}

func title(status spec.Status) string {
	if len(status.Steps) < 2 {
		return status.Name
	}
	i := currentStep(status)
	return fmt.Sprintf("%s, step %d of %d (%s)", status.Name, i+1, len(status.Steps), status.Steps[i].Name)
}

// stage says what a job that has no gauges yet is doing.
func stage(status spec.Status) string {
	if status.State == spec.Queued {
		return "queued"
	}
	return "planning"
}

// Waiting returns the text that says why a job is blocked.
func Waiting(status spec.Status) string {
	if strings.HasPrefix(status.Waiting, "waiting") {
		return status.Waiting
	}
	return "waiting: " + status.Waiting
}

func plainLine(status spec.Status, m *rateMeters, now time.Time) string {
	var parts []string
	for i, g := range gauges(status) {
		part := fmt.Sprintf("%s %d%%", g.phase, printable.Percent(g.done))
		if pace := m.marks[i].pace(g, now); pace != "" {
			part += " (" + pace + ")"
		}
		parts = append(parts, part)
	}
	if parts == nil {
		parts = []string{stage(status)}
	}
	if status.Waiting != "" {
		parts = append(parts, Waiting(status))
	}
	return title(status) + ": " + strings.Join(parts, ", ")
}

// nonBarWidth is the width of everything in a row except its bar.
const nonBarWidth = 52

func frame(status spec.Status, m *rateMeters, now time.Time, width int, colour bool) []string {
	rows := []string{printable.Line(title(status)) + "  " + status.ID}
	for i, g := range gauges(status) {
		row := fmt.Sprintf("  %-6s %s %3d%% %9s  %s",
			g.phase, bar(g.done, min(max(width-nonBarWidth, 10), 40), colour), printable.Percent(g.done), g.tasks, m.marks[i].pace(g, now))
		rows = append(rows, strings.TrimRight(row, " "))
	}
	if len(rows) == 1 {
		rows = append(rows, "  "+stage(status))
	}
	if status.Waiting != "" {
		rows = append(rows, "  "+printable.Line(Waiting(status)))
	}
	return rows
}

func bar(done float64, width int, colour bool) string {
	n := printable.Percent(done) * width / 100
	full, empty := strings.Repeat("█", n), strings.Repeat("░", width-n)
	if colour {
		return "\x1b[36m" + full + "\x1b[0m" + empty
	}
	return full + empty
}
