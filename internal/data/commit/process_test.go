package commit

import (
	"testing"

	"github.com/shuffled/shuffled/internal/data/store/storetest"
)

func TestOnlyACertainDeathFreesAClaim(t *testing.T) {
	p := storetest.PlainPlace(t)
	p.Write("free", "")
	p.Write("locked", "")
	holder := thisProcess()
	holder.lock(p.At("locked"))
	defer holder.unlock()

	for name, c := range map[string]struct {
		change    func(*process)
		claimFile string
		dead      bool
	}{
		"alive, without a lock":      {func(*process) {}, "s3://b/owner", false},
		"gone, without a lock":       {func(p *process) { *p = *deadProcess() }, "s3://b/owner", true},
		"in a container, no lock":    {func(p *process) { *p = *deadProcess(); p.Namespace = "other" }, "s3://b/owner", false},
		"in a container, locked":     {func(p *process) { *p = *deadProcess(); p.Namespace = "other" }, p.At("locked"), false},
		"its PID has been reused":    {func(*process) {}, p.At("free"), true},
		"the machine has restarted":  {func(p *process) { p.Boot, p.Local = "earlier", true }, p.At("free"), onLocalDisk(p.Root)},
		"on a namesake, in S3":       {func(p *process) { p.Boot = "other" }, "s3://b/owner", false},
		"on a namesake, over NFS":    {func(p *process) { p.Boot = "other" }, p.At("free"), false},
		"on a namesake, locked":      {func(p *process) { p.Boot = "other" }, p.At("locked"), false},
		"on another machine, no say": {func(p *process) { p.Host, p.Boot = "elsewhere", "other" }, p.At("free"), false},
	} {
		run := thisProcess()
		if c.change(run); run.dead(c.claimFile) != c.dead {
			t.Errorf("%s: dead is %t", name, !c.dead)
		}
	}
}
