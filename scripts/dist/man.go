package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// addManPages adds a page for the command and each subcommand. The built-in jobs get pages only under run. A page holds what
// --help prints. Cobra's own generator is not used: it goes through Markdown, which takes <TAB> and the stars of a glob for
// markup.
func (f files) addManPages(command *cobra.Command) {
	var page bytes.Buffer
	fmt.Fprintf(&page, ".TH %s 1 %s \"shuffled %s\"\n", strings.ToUpper(pageName(command)), time.Unix(*modified, 0).UTC().Format(time.DateOnly), *version)
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", pageName(command), roff(command.Short))
	fmt.Fprintf(&page, ".SH DESCRIPTION\n%s\n", roff(cmp.Or(command.Long, command.Short)))
	if command.Runnable() {
		fmt.Fprintf(&page, ".SH USAGE\n.nf\n%s\n.fi\n", roff(strings.TrimPrefix(command.UsageString(), "Usage:\n")))
	}
	var related []string
	if command.HasParent() {
		related = append(related, pageName(command.Parent())+"(1)")
	}
	for _, sub := range command.Commands() {
		if !sub.Hidden && (!command.HasParent() || sub.GroupID == "" || command.Name() == "run") {
			f.addManPages(sub)
			related = append(related, pageName(sub)+"(1)")
		}
	}
	fmt.Fprintf(&page, ".SH SEE ALSO\n.nh\n.ad l\n%s\n", roff(strings.Join(related, ", ")))
	f["share/man/man1/"+pageName(command)+".1"] = page.Bytes()
}

func pageName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

// roff escapes text. A line that starts with a space is not filled, which suits the help's indented lines.
func roff(text string) string {
	escaper := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "…", "...", "\n.", "\n\\&.")
	return escaper.Replace(strings.TrimRight(text, "\n"))
}
