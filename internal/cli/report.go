package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/internal/cli/web"
	"github.com/shuffled/shuffled/internal/spec"
)

// reportFile is the value of --report: where a job's page goes, if anywhere.
type reportFile string

func (r *reportFile) addFlag(flags *pflag.FlagSet) {
	flags.Var(r, "report", "write the job's page, with its timeline, as HTML to `FILE`")
}

// Set checks the path at once, so that a mistake is not found only after hours of work.
func (r *reportFile) Set(path string) error {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return fmt.Errorf("name a file, such as %s", filepath.Join(path, "report.html"))
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}
	err := unix.Access(path, unix.W_OK)
	if os.IsNotExist(err) {
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	*r = reportFile(path)
	return r.checkReplaceable()
}

// checkReplaceable refuses to overwrite any file other than an earlier report. It could be the job's input or one of its parts.
func (r reportFile) checkReplaceable() error {
	if info, err := os.Stat(string(r)); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		file, err := os.Open(string(r))
		if err != nil {
			return err
		}
		defer file.Close()
		if !web.IsReport(file) {
			return fmt.Errorf("%s exists and is not a report: remove it, or name another file", r)
		}
	}
	return nil
}

func (r *reportFile) String() string { return string(*r) }
func (*reportFile) Type() string     { return "file" }

func (r reportFile) write(ctx context.Context, c jobClient, status spec.Status, attempts []spec.Attempt) error {
	if r == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	var page bytes.Buffer
	err := errors.Join(web.Report(ctx, &page, c, status, attempts), r.checkReplaceable()) // The job may have made the file.
	if err == nil {
		err = os.WriteFile(string(r), page.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("the report of job %s (%s) was not written: %w", status.ID, status.State, err)
	}
	return nil
}
