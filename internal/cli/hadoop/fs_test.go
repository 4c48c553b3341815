package hadoop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
)

// removes runs a command line, and expects exactly those of the paths to be gone.
func removes(t *testing.T, line string, paths []string, want ...string) {
	t.Helper()
	if status, log := hadoop(t, words(line)...); status != 0 {
		t.Fatalf("%s: status %d: %s", line, status, log)
	}
	gone := slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
	if !slices.Equal(gone, want) {
		t.Errorf("%s removed %q, want %q", line, gone, want)
	}
}

func TestAPathWithoutASchemeIsWhereHadoopsConfigurationSays(t *testing.T) {
	for dir, options := range map[string]string{"home/etc/hadoop": "", "home/conf": "", "other": "--config other"} {
		t.Run(dir, func(t *testing.T) {
			enter(t, map[string]latin1{
				"old": "", "hdfs/user/me/old": "",
				dir + "/core-site.xml": `<configuration><property name="fs.defaultFS" value="hdfs:///"/></configuration>`,
			})
			for name, value := range map[string]string{"HADOOP_HOME": "home", "HADOOP_USER_NAME": "me", "SHUFFLED_HDFS_ROOT": "hdfs"} {
				t.Setenv(name, value)
			}
			removes(t, options+" fs -rm old", []string{"old", "hdfs/user/me/old"}, "hdfs/user/me/old")
			if got := store.HadoopConfDir(); must(filepath.Abs(got)) != must(filepath.Abs(dir)) {
				t.Errorf("the HDFS client reads %s", got)
			}
		})
	}
}

func TestTwoStarsMatchOneLevel(t *testing.T) {
	enter(t, map[string]latin1{"logs/tmp": "", "logs/a/tmp": "", "logs/a/b/tmp": ""})
	removes(t, "fs -rm logs/**/tmp", []string{"logs/tmp", "logs/a/tmp", "logs/a/b/tmp"}, "logs/a/tmp")
}

func TestPropertiesThatProtectDataAreHonouredOrRefused(t *testing.T) {
	enter(t, map[string]latin1{"in": "a\n"})
	const private = "-D fs.permissions.umask-mode=077 "
	for line, made := range map[string]string{
		"fs " + private + "-put in copy":                             "copy",
		"streaming " + private + "-input in -output out -mapper cat": "out/part-00000",
	} {
		if status, log := hadoop(t, words(line)...); status != 0 {
			t.Fatalf("%s: status %d: %s", line, status, log)
		}
		if mode := must(os.Stat(made)).Mode().Perm(); mode != 0o600 {
			t.Errorf("%s made a file with the mode %o", line, mode)
		}
	}
	for line, mention := range map[string]string{
		"fs -D dfs.encrypt.data.transfer=true -put in hdfs://127.0.0.1:1/copy": "dfs.encrypt.data.transfer",
		"fs -D fs.trash.interval=60 -rm in":                                    "-skipTrash",
	} {
		if status, log := hadoop(t, words(line)...); status == 0 || !strings.Contains(log, mention) {
			t.Errorf("%s: status %d: %s", line, status, log)
		}
	}
	removes(t, "fs -D fs.trash.interval=60 -rm -skipTrash in", []string{"in"}, "in")
}
