package compat

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/cli"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	var p page
	p.text("# Reference")
	p.text("`make record` writes this page from the code.")
	p.text("[Commands](#commands) · [Config file](#config-file) · [Job settings](#job-settings) · [Counters](#counters) · " +
		"[Metrics](#metrics) · [JSON](#json) · [Exit statuses](#exit-statuses)")
	for _, section := range []func(*page, *testing.T){
		(*page).commands, (*page).config, (*page).settings, (*page).counters, (*page).metrics, (*page).json, (*page).exitStatuses,
	} {
		section(&p, t)
	}
	if *update && !t.Failed() {
		must(t, os.WriteFile(path, []byte(p.String()), 0o644))
	}
	if current, _ := os.ReadFile(path); string(current) != p.String() {
		t.Errorf("%s is out of date: run `make record`", path)
	}
}

// page is Markdown, one block after another.
type page struct{ strings.Builder }

func (p *page) text(block string) {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.WriteString(block + "\n")
}

// table takes its head as the first row, and writes nothing if that is all.
func (p *page) table(rows [][]string) {
	var lines []string
	for _, row := range rows {
		lines = append(lines, "| "+strings.ReplaceAll(strings.ReplaceAll(strings.Join(row, "\x00"), "|", `\|`), "\x00", " | ")+" |")
	}
	if len(rows) > 1 {
		p.text(strings.Join(slices.Insert(lines, 1, strings.Repeat("|---", len(rows[0]))+"|"), "\n"))
	}
}

// prose keeps a help text from being read as markup, outside its own backquotes.
func prose(help string) string {
	parts := strings.Split(help, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "][", `]\[`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func code(texts ...string) string {
	return join(slices.Values(texts), func(text string) string { return map[bool]string{true: "`" + text + "`"}[text != ""] })
}

func flagRows(flags *pflag.FlagSet) (rows [][]string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		spelling := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			spelling = "-" + flag.Shorthand + ", " + spelling
		}
		if value := defaultOf(flag); value != "" {
			usage += " (default: " + value + ")"
		}
		if !flag.Hidden {
			rows = append(rows, []string{code(spelling), prose(usage)})
		}
	})
	return rows
}

func (p *page) flags(rows [][]string) { p.table(append([][]string{{"Flag", "Meaning"}}, rows...)) }

func (p *page) commands(t *testing.T) {
	root := cli.Commands()
	run, _, err := root.Find([]string{"run"})
	must(t, err)
	takesJob := func(command *cobra.Command) bool { return command.ContainsGroup(run.Groups()[0].ID) }
	among := func(rows [][]string) func([]string) bool {
		return func(row []string) bool {
			return slices.ContainsFunc(rows, func(other []string) bool { return slices.Equal(row, other) })
		}
	}
	jobFlags := flagRows(run.LocalFlags())
	for _, command := range root.Commands() {
		if takesJob(command) {
			its := among(flagRows(command.LocalFlags()))
			jobFlags = slices.DeleteFunc(jobFlags, func(row []string) bool { return !its(row) })
		}
	}

	p.text("## Commands")
	p.text("Every command takes these flags.")
	p.flags(flagRows(root.PersistentFlags()))
	for _, command := range root.Commands() {
		switch {
		case !command.IsAvailableCommand():
		case takesJob(command):
			p.command(command, slices.DeleteFunc(flagRows(command.LocalFlags()), among(jobFlags)))
			p.text("It takes the [job flags](#job-flags) too.")
		case command.HasSubCommands() && command.Name() != "completion":
			for _, sub := range command.Commands() {
				p.command(sub, flagRows(sub.LocalFlags()))
			}
		default:
			p.command(command, flagRows(command.LocalFlags()))
		}
	}

	p.text("### Built-in jobs")
	jobs, ownFlags := [][]string{{"JOB", "Does"}}, [][]string{{"Job", "Flag", "Meaning"}}
	for _, job := range run.Commands() {
		jobs = append(jobs, []string{code(job.Use), prose(job.Short)})
		for _, row := range flagRows(job.LocalFlags()) {
			ownFlags = append(ownFlags, append([]string{code(job.Name())}, row...))
		}
	}
	p.table(jobs)
	p.table(ownFlags)
	p.text("### Job flags")
	p.flags(jobFlags)
}

func (p *page) command(command *cobra.Command, flags [][]string) {
	p.text("### " + code(command.Parent().CommandPath()+" "+command.Use))
	description, _, _ := strings.Cut(cmp.Or(command.Long, command.Short), "\n\n")
	p.text(prose(strings.TrimRight(description, ".\n") + "."))
	p.flags(flags)
}

func (p *page) config(t *testing.T) {
	p.text("## Config file")
	p.text("Each key means what the flag of its name does. A flag beats its variable, which beats the file that `--config` or\n" +
		code(variableOf("config")) + " names. The section `job` holds defaults for [job settings](#job-settings). " +
		"See [the example](../configs/example.yaml).")
	rows := [][]string{{"Key", "Variable"}}
	for _, key := range configKeys(t) {
		rows = append(rows, []string{code(key), code(variableOf(key))})
	}
	p.table(rows)
}

func (p *page) settings(*testing.T) {
	p.text("## Job settings")
	p.text("Give them as `-D NAME=VALUE`. Under one of Hadoop's names, a value is in Hadoop's unit.")
	rows := [][]string{{"Name", "Default", "Meaning", "In Hadoop"}}
	for _, setting := range spec.SettingsHelp() {
		rows = append(rows, []string{code(setting.Name), code(setting.Default), prose(setting.Help), code(setting.Hadoop...)})
	}
	p.table(rows)
}

func (p *page) counters(t *testing.T) {
	p.text("## Counters")
	p.text("They add up the winning attempts, but for those that count attempts. An ID that Hadoop has too means the same there.")
	rows, unexplained := [][]string{{"ID", "Counts"}}, spec.NewCounters()
	for _, counter := range counterMeanings {
		rows = append(rows, []string{code(counter.id), counter.meaning})
		delete(unexplained, counter.id)
	}
	if len(unexplained) > 0 {
		t.Errorf("counterMeanings lacks %v", slices.Sorted(maps.Keys(unexplained)))
	}
	p.table(rows)
}

func (p *page) metrics(t *testing.T) {
	p.text("## Metrics")
	p.text("A node with `--metrics` serves these, and its own process's as `shuffled_process_…`. See [operations.md](operators/operations.md#metrics-and-health).")
	rows := [][]string{{"Family", "Type", "Labels", "Meaning"}}
	for _, family := range scrape(t) {
		values := map[string]listing{}
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				values[label.GetName()] = append(values[label.GetName()], label.GetValue())
			}
		}
		var labels []string
		for _, name := range slices.Sorted(maps.Keys(values)) {
			labels = append(labels, code(name)+": "+strings.Join(values[name].sorted(), ", "))
		}
		rows = append(rows, []string{code(family.GetName()), strings.ToLower(family.GetType().String()), strings.Join(labels, "; "), prose(family.GetHelp())})
	}
	p.table(rows)
}

func (p *page) json(t *testing.T) {
	p.text("## JSON")
	p.text("What `--json` prints. A field with `?` is left out when it is empty. Times are strings in RFC 3339.")
	fields := allFields(t)
	for _, document := range [][2]string{{"status", "A job: `run`, `submit`, `status`, `wait`, and each in the `{jobs: […]}` of `jobs`"}, {"nodes", "The cluster: `nodes`"}} {
		p.text("### " + document[1])
		rows, rowOf := [][]string{{"In", "Fields"}}, map[string]int{}
		for _, f := range fields[document[0]] {
			dot := strings.LastIndex(f.path, ".")
			object, name := cmp.Or(f.path[:dot], "."), f.path[dot+1:]
			if name == "*" || strings.HasSuffix(name, "[]") {
				continue
			}
			if rowOf[object] == 0 {
				rowOf[object], rows = len(rows), append(rows, []string{code(object), ""})
			}
			cell := &rows[rowOf[object]][1]
			*cell = strings.TrimPrefix(*cell+", "+code(name+map[bool]string{true: "?"}[f.optional])+" "+cmp.Or(strings.Join(f.values, " / "), f.kind), ", ")
		}
		p.table(rows)
	}
}

func (p *page) exitStatuses(*testing.T) {
	p.text("## Exit statuses")
	rows, statuses := [][]string{{"Status", "Meaning"}}, cli.ExitStatuses()
	for _, status := range slices.Sorted(maps.Keys(statuses)) {
		rows = append(rows, []string{fmt.Sprint(status), statuses[status]})
	}
	p.table(rows)
}
