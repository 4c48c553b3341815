package hadoop

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/storage"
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
			if got := storage.HadoopConfDir(); must(filepath.Abs(got)) != must(filepath.Abs(dir)) {
				t.Errorf("the HDFS client reads %s", got)
			}
		})
	}
}

func TestTwoStarsMatchOneLevel(t *testing.T) {
	enter(t, map[string]latin1{"logs/tmp": "", "logs/a/tmp": "", "logs/a/b/tmp": ""})
	removes(t, "fs -rm logs/**/tmp", []string{"logs/tmp", "logs/a/tmp", "logs/a/b/tmp"}, "logs/a/tmp")
}
