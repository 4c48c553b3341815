package store

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	krbcredentials "github.com/jcmturner/gokrb5/v8/credentials"

	"github.com/shuffled/shuffled/internal/data/hadoopconf"
	"github.com/shuffled/shuffled/internal/spec"
)

const defaultNameNodePort = "8020"

// HadoopConfDir returns the folder in which Hadoop would look for its configuration, or "".
func HadoopConfDir() string {
	dir, home := os.Getenv("HADOOP_CONF_DIR"), os.Getenv("HADOOP_HOME")
	if dir != "" || home == "" {
		return dir
	}
	if _, err := os.Stat(filepath.Join(home, "conf", "core-site.xml")); err == nil {
		return filepath.Join(home, "conf") // Hadoop 1's place
	}
	return filepath.Join(home, "etc", "hadoop")
}

func loadHadoopConf() (map[string]string, error) {
	site := hadoopconf.Conf{Values: map[string]string{}, CurrentName: strings.TrimSpace}
	if err := site.Load(HadoopConfDir(), nil); err != nil {
		return nil, spec.Failf(spec.CauseRequest, "cannot read Hadoop's configuration: %v", err)
	}
	conf := map[string]string{}
	for name, value := range site.Values {
		conf[name] = strings.TrimSpace(site.Expand(value))
	}
	return conf, nil
}

// hdfsFileRules returns the umask and the replication of new files: the job's, or else those in conf.
func hdfsFileRules(conf map[string]string, rules spec.FileRules) (umask fs.FileMode, replication int, err error) {
	text := cmp.Or(rules.Umask, conf["fs.permissions.umask-mode"], conf["dfs.umaskmode"], "022")
	if umask, err = spec.ParseUmask(text); err != nil {
		return 0, 0, spec.Failf(spec.CauseRequest, "Hadoop's configuration has fs.permissions.umask-mode=%s: %v", text, err)
	}
	if text = conf["dfs.replication"]; text == "" || rules.Replication > 0 {
		return umask, rules.Replication, nil
	}
	if replication, err = strconv.Atoi(text); err != nil || replication < 1 {
		return 0, 0, spec.Failf(spec.CauseRequest, "Hadoop's configuration has dfs.replication=%s: want a whole number from 1", text)
	}
	return umask, replication, nil
}

// connectionProperties start the names of the properties that say which HDFS is reached, and how well the connection
// is protected. Each node takes them from its own configuration files, so a command cannot set them.
var connectionProperties = []string{
	"dfs.encrypt.data.transfer", "dfs.data.transfer.protection", "dfs.namenode.kerberos.principal",
	"dfs.ha.namenodes.", "dfs.namenode.rpc-address", "hadoop.security.authentication", "hadoop.rpc.protection",
}

// CheckHDFSProperties refuses a command's property that bears on the connection to HDFS, unless the configuration
// files say the same or it asks for no protection.
func CheckHDFSProperties(names []string, valueOf func(name string) string) error {
	conf, err := loadHadoopConf()
	if err != nil {
		return err
	}
	for _, name := range names {
		value := valueOf(name)
		if value == conf[name] || value == "false" || value == "simple" {
			continue
		}
		if slices.ContainsFunc(connectionProperties, func(start string) bool { return strings.HasPrefix(name, start) }) {
			return spec.Failf(spec.CauseRequest, "%s=%s cannot be set for one command: put it in the files in HADOOP_CONF_DIR, here and on every node", name, value)
		}
	}
	return nil
}

// defaultNameService returns what hdfs:/// stands for: a name service, a name node's address, or nothing.
func defaultNameService(conf map[string]string) string {
	u, err := url.Parse(cmp.Or(conf["fs.defaultFS"], conf["fs.default.name"]))
	if err != nil || u.Scheme != "hdfs" {
		return ""
	}
	return u.Host
}

// nameNodes returns the addresses behind a URL's host. The library's own list would mix those of all name services.
func nameNodes(conf map[string]string, host string) []string {
	var addrs []string
	for id := range strings.SplitSeq(conf["dfs.ha.namenodes."+host], ",") {
		if addr := conf["dfs.namenode.rpc-address."+host+"."+strings.TrimSpace(id)]; addr != "" {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) > 0 {
		return addrs
	}
	addr := cmp.Or(conf["dfs.namenode.rpc-address."+host], host)
	if _, _, err := net.SplitHostPort(addr); err != nil {
		addr += ":" + defaultNameNodePort
	}
	return []string{addr}
}

// hdfsOptions reads the credentials afresh, so that a renewed ticket counts from the next connection on.
func hdfsOptions(conf map[string]string, host string) (hdfs.ClientOptions, error) {
	options := hdfs.ClientOptionsFromConf(conf)
	options.Addresses = nameNodes(conf, host)
	if proxy := os.Getenv("HADOOP_PROXY_USER"); proxy != "" {
		return options, spec.Failf(spec.CauseRequest, "hdfs://%s cannot be used on behalf of HADOOP_PROXY_USER=%s: unset it, and run as that user", host, proxy)
	}
	if options.KerberosClient != nil {
		var err error
		if options.KerberosClient, err = kerberosClient(); err != nil {
			return options, spec.Failf(spec.CauseRequest, "hdfs://%s needs a Kerberos ticket, from kinit, in a file: %v", host, err)
		}
		return options, nil
	}
	if options.User = os.Getenv("HADOOP_USER_NAME"); options.User == "" {
		account, err := user.Current()
		if err != nil {
			return options, spec.Failf(spec.CauseRequest, "hdfs://%s needs a user's name: set HADOOP_USER_NAME (%v)", host, err)
		}
		options.User = account.Username
	}
	return options, nil
}

func kerberosClient() (*krbclient.Client, error) {
	config, err := krbconfig.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil {
		return nil, err
	}
	path := cmp.Or(strings.TrimPrefix(os.Getenv("KRB5CCNAME"), "FILE:"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	cache, err := krbcredentials.LoadCCache(path)
	if err != nil {
		return nil, err
	}
	return krbclient.NewFromCCache(cache, config)
}
