package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/shuffled/shuffled/test/clustertest"
)

const (
	hostile = "<img src=x onerror=console.error(1)>\x1b[2J"
	shown   = `<img src=x onerror=console.error(1)>\x1b[2J`
)

func TestThePage(t *testing.T) {
	chromium(t)
	c := clustertest.New(t)
	for i := range 3 {
		node := c.Add()
		node.Name = fmt.Sprint("ip-10-120-33-207-eu-central-a0f", i) // as long as a default name on a cloud's host
		node.Start()
	}
	c.Settle()
	leader := c.Leader()
	for i := range 6 {
		c.Write(fmt.Sprint("in/", i), "a\t1\nb\t2\n")
	}
	waitingJob := func(name string) string {
		mapper := fmt.Sprintf("until [ -e %s ]; do sleep 0.2; done; cat", c.Path(name+".open"))
		return c.Detach("stream", "--mapper", mapper, "--reducer", "cat", "-i", "in", "-o", name, "--name", name, "-r", "2", "--split-size", "8")
	}
	b := newTab(t, c)
	// The one address that the page is given is the one that will die.
	b.do(chromedp.Navigate(serveUI(t, c, "--cluster", leader.Addr)))
	b.sees("main", "No jobs here")

	t.Log("it follows a job through the leader's death, without a reload")
	waitingJob("survivor")
	b.sees("#jobs", "running")
	b.fitsAPhone()
	b.press("survivor")
	b.sees("#leader", leader.Name)
	b.c.Until("each node shows a running map", func() bool {
		return b.holds(`document.querySelectorAll(".lane .running rect.map").length === 3 && (window.unreloaded = true)`)
	})
	leader.Kill()
	successor := c.Leader()
	b.sees("#leader", successor.Name)
	b.sees(".elections", " elected")
	b.sees("#attempts .state", "lost")
	b.must(`!document.querySelector(".facts").textContent.includes(" 0 stopped or lost")`)
	c.Write("survivor.open", "")
	b.sees("#state", "succeeded")
	b.sees("#shuffles", "2 partitions")
	b.sees("#counters", "REDUCE_OUTPUT_RECORDS12")
	b.must(`window.unreloaded && document.querySelector(".flow path") && document.querySelector("#notice").textContent === ""`)
	b.fitsAPhone()
	b.press("Zoom in")
	b.sees("#timeline a[href]", "Zoom out")

	b.press("Cluster")
	b.sees("#nodes", "dead")
	b.sees(".facts", "no voter")
	b.fitsAPhone()

	t.Log("it opens a failed task's log, where users' text is text")
	c.Write("fail.sh", "#!/bin/sh\nseq 100 >&2\necho '"+hostile+"log' >&2\nexit 3\n")
	c.Expect(1, "submit", "stream", "--mapper", c.Path("fail.sh"), "-i", c.Write(hostile+"file", "a\n"), "-o", "failed",
		"--name", hostile+"name", "--report", "report.html")
	b.press("Jobs")
	b.sees("#jobs", shown+"name")
	b.press("<img")
	b.sees("#error", shown+"file")
	b.showsTheEndOf("#error pre")
	b.fitsAPhone()
	b.press("Open the attempt's log")
	b.sees("#log pre", shown+"log")
	b.showsTheEndOf("#log pre")
	b.must(`document.images.length === 0`)
	b.fitsAPhone()

	t.Log("it cancels a job, and an update takes neither the focus nor the open question")
	id := waitingJob("unwanted")
	b.press("Jobs")
	b.sees("#jobs", "unwanted")
	b.press("unwanted")
	b.sees("#state", "running")
	b.press("Cancel…")
	const asks = `document.querySelector("#cancel form").checkVisibility()`
	b.must(asks)
	b.fitsAPhone()
	b.do(chromedp.KeyEvent(kb.Escape))
	b.must("!" + asks)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.reach("Cancel the job")
	b.must(`window.before = document.querySelector(".facts").textContent`)
	b.c.Until("the page is updated", func() bool { return b.holds(`document.querySelector(".facts").textContent !== window.before`) })
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("#state", "cancelled")
	c.Expect(1, "wait", id)

	t.Log("it says when the cluster has no majority, and sends a cancel once it has")
	id = waitingJob("stranded")
	b.press("Jobs")
	b.sees("#jobs", "stranded")
	b.press("stranded")
	b.sees("#state", "running")
	successor.Kill()
	b.sees("#notice", "no majority")
	b.sees("h1", "stranded")
	b.press("Cancel…")
	b.press("Cancel the job")
	b.sees("h1", "not cancelled yet")
	b.fitsAPhone()
	successor.Start()
	b.sees("#state", "cancelled")
	b.must(`document.querySelector("#notice").textContent === ""`)
	c.Expect(1, "wait", id)

	t.Log("a report stands alone")
	b.do(chromedp.Navigate("file://" + c.Path("report.html")))
	b.sees("h1", shown+"name")
	b.sees("#logs", shown+"log")
	b.showsTheEndOf("#error pre")
	b.must(`document.images.length === 0 && getComputedStyle(document.body).margin === "0px"`)
	b.must(`performance.getEntriesByType("resource").length === 0`)
	b.fitsAPhone()
}
