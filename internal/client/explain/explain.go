package explain

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

const (
	shownTasks  = 4
	shownValues = 6  // of a key
	shownOutput = 24 // lines, of all parts together
)

// Explain runs a job and writes its records at each stage. The job's own output is ignored and left alone.
func Explain(ctx context.Context, job *spec.Job, options Options) error {
	t, err := firstTrial(ctx, job, options, conditions{keepStages: true})
	if err != nil {
		return err
	}
	var p page
	for i, step := range t.steps {
		title, names := printable.Line(job.Name), t.parts
		if len(t.steps) > 1 {
			title = fmt.Sprintf("Step %d of %d, %s", i+1, len(t.steps), printable.Line(step.Name))
		}
		if i < len(t.steps)-1 {
			names = nil
		}
		if i > 0 {
			p.WriteString("\n")
		}
		summary := fmt.Sprintf("%s: %s, %s. %s", title,
			printable.Count(len(step.maps), "map"), printable.Count(len(step.reducers), "reducer"), step.note)
		p.WriteString(strings.TrimSpace(summary) + "\n")
		for _, line := range step.About {
			p.WriteString(printable.Line(line) + "\n")
		}
		p.WriteString("\n")
		if err := p.step(ctx, step, names); err != nil {
			return err
		}
	}
	if job.Cache != nil {
		if err := p.cache(ctx, *job, options); err != nil {
			return err
		}
	}
	_, err = io.WriteString(options.Out, p.String())
	return err
}

func (p *page) step(ctx context.Context, s *stepTrace, partNames []string) error {
	p.heading(1, "split", "The input is cut into splits, one for each map.")
	p.eachMap(s, func(m *mapTrace) []list { return []list{m.inputList()} })
	if len(s.reducers) == 0 {
		p.heading(2, "map", "There are no reducers, so each map writes a part.")
		return p.output(ctx, s, "map", partNames)
	}
	p.mapSide(s)
	p.reduceSide(s)
	p.heading(8, "reduce", "Each reducer writes a part.")
	return p.output(ctx, s, "reducer", partNames)
}

func (m *mapTrace) inputList() list {
	if len(m.inputs) == 0 {
		text := m.source
		if m.read > 0 {
			text += ": " + printable.Count(m.read, "record")
		}
		return list{total: 1, item: func(int) string { return text }}
	}
	return list{m.source + ":", max(m.read, len(m.inputs)), func(i int) string {
		if i == len(m.inputs) {
			return ""
		}
		return `"` + short(m.inputs[i], fieldWidth) + `"`
	}}
}

func (p *page) mapSide(s *stepTrace) {
	p.heading(2, "map", "Each map turns its records into (key, value) pairs.")
	p.eachMap(s, func(m *mapTrace) []list { return []list{recordList("", s.code, m.emitted)} })

	p.heading(3, "partition", "Each pair is marked for a reducer, "+partitioning(s.code)+".")
	p.eachMap(s, func(m *mapTrace) []list {
		partitions := make([][]record, len(s.reducers))
		for _, r := range m.emitted {
			partitions[r.partition] = append(partitions[r.partition], r)
		}
		return partitionLists(s.code, partitions)
	})

	if s.code.Unsorted {
		p.heading(4, "sort", "This step has sorting turned off.")
	} else {
		p.heading(4, "sort", "Each partition is sorted by key; equal keys keep their order.")
		p.eachMap(s, func(m *mapTrace) []list { return partitionLists(s.code, m.sorted) })
	}
	if !combines(s.code) {
		p.heading(5, "combine", "This step has no combiner, so all pairs go on.")
	} else {
		p.heading(5, "combine", "The combiner shrinks each key's values before they travel.")
		p.eachMap(s, func(m *mapTrace) []list { return partitionLists(s.code, m.combined) })
	}
}

func partitioning(code *task.Step) string {
	key := "its key"
	if code.Group != nil {
		key = "the first part of its key"
	}
	switch {
	case code.Partition != nil:
		return "by the job's own function"
	case code.Ranged:
		return "by the range that " + key + " is in"
	}
	return "by a hash of " + key
}

func partitionLists(code *task.Step, partitions [][]record) []list {
	var lists []list
	for i, records := range partitions[:min(len(partitions), shownTasks)] {
		lists = append(lists, recordList(fmt.Sprintf("to %d:", i), code, records))
	}
	return lists
}

func (p *page) reduceSide(s *stepTrace) {
	p.heading(6, "copy", "Each reducer fetches its partition from every map.")
	p.each("reducer", len(s.reducers), func(reducer int) (lists []list) {
		for i, m := range s.maps[:min(len(s.maps), shownTasks)] {
			var segment []record
			if m.combined != nil {
				segment = m.combined[reducer]
			}
			lists = append(lists, recordList(fmt.Sprintf("from %d:", i), s.code, segment))
		}
		return lists
	})
	if s.code.Unsorted {
		p.heading(7, "merge", "The segments become one stream, in the order of their maps.")
	} else {
		p.heading(7, "merge", "The segments are merged, which brings each key's values together.")
	}
	p.each("reducer", len(s.reducers), func(i int) []list { return []list{keyList(s.code, s.reducers[i].merged)} })
}

// keyList shows each key once with its values, or in a secondary sort each group's records between braces.
func keyList(code *task.Step, records []record) list {
	group := code.Group
	if group == nil {
		group = func(key []byte) []byte { return key }
	}
	var runs [][]record
	for start, end := 0, 1; start < len(records); end++ {
		if end == len(records) || !bytes.Equal(group(records[start].key), group(records[end].key)) {
			runs, start = append(runs, records[start:end]), end
		}
	}
	return list{total: len(runs), item: func(i int) string {
		if code.Group != nil {
			return "{" + strings.Join(recordList("", code, runs[i]).abridge(textWidth-4), " ") + "}"
		}
		var values []string
		for _, r := range runs[i][:min(len(runs[i]), shownValues)] {
			values = append(values, field(code.ShowValue, r.value))
		}
		if strings.Join(values, "") == "" {
			return fmt.Sprintf("(%s ×%d)", field(code.ShowKey, runs[i][0].key), len(runs[i]))
		}
		if len(runs[i]) > shownValues {
			values = append(values, "…")
		}
		return fmt.Sprintf("(%s, [%s])", field(code.ShowKey, runs[i][0].key), strings.Join(values, ", "))
	}}
}

func (p *page) eachMap(s *stepTrace, lists func(*mapTrace) []list) {
	p.each("map", len(s.maps), func(i int) []list { return lists(&s.maps[i]) })
}

func (p *page) each(noun string, tasks int, lists func(int) []list) {
	for i := range min(tasks, shownTasks) {
		p.row(fmt.Sprintf("%s %d", noun, i), lists(i)...)
	}
	p.andMore(noun, tasks)
}

func (p *page) andMore(noun string, tasks int) {
	if tasks > shownTasks {
		p.line("…", printable.Count(tasks, noun)+" in all")
	}
}

// output shows the parts' lines as they are, tabs included.
func (p *page) output(ctx context.Context, s *stepTrace, noun string, names []string) error {
	parts := s.parts()
	shown := parts[:min(len(parts), shownTasks)]
	for i, part := range shown {
		label := fmt.Sprintf("%s %d", noun, i)
		if len(names) == len(parts) {
			label = printable.Line(names[i])
		}
		records, err := s.recordsOf(ctx, part)
		switch {
		case err != nil:
			return err
		case len(records) == 0:
			p.line(label, "nothing")
		case s.Write.Kind == spec.Pairs:
			p.line(label, printable.Count(len(records), "typed record")+", for a later step")
		default:
			p.lines(label, records, shownOutput/len(shown))
		}
	}
	p.andMore("part", len(parts))
	return nil
}

func (p *page) lines(label string, lines []string, limit int) {
	for _, line := range lines[:min(len(lines), limit)] {
		fields := strings.Split(line[:min(len(line), 4*textWidth)], "\t")
		for i := range fields {
			fields[i] = short(fields[i], textWidth)
		}
		p.line(label, strings.Join(fields, "\t"))
		label = ""
	}
	if len(lines) > limit {
		p.line("", "… "+printable.Count(len(lines), "line")+" in all")
	}
}
