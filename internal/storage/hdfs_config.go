package storage

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	krbcredentials "github.com/jcmturner/gokrb5/v8/credentials"

	"github.com/shuffled/shuffled/internal/api"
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

func loadHadoopConf() (conf hadoopconf.HadoopConf, err error) {
	if dir := HadoopConfDir(); dir != "" {
		conf, err = hadoopconf.Load(dir)
	}
	if err != nil {
		return nil, api.Failf(api.CauseRequest, "cannot read Hadoop's configuration: %v", err)
	}
	for name, value := range conf {
		conf[name] = strings.TrimSpace(value)
	}
	return conf, nil
}

// defaultNameService returns what hdfs:/// stands for: a name service, a name node's address, or nothing.
func defaultNameService(conf hadoopconf.HadoopConf) string {
	u, err := url.Parse(cmp.Or(conf["fs.defaultFS"], conf["fs.default.name"]))
	if err != nil || u.Scheme != "hdfs" {
		return ""
	}
	return u.Host
}

// nameNodes returns the addresses behind a URL's host. The library's own list would mix those of all name services.
func nameNodes(conf hadoopconf.HadoopConf, host string) []string {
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
func hdfsOptions(conf hadoopconf.HadoopConf, host string) (hdfs.ClientOptions, error) {
	options := hdfs.ClientOptionsFromConf(conf)
	options.Addresses = nameNodes(conf, host)
	if options.KerberosClient != nil {
		var err error
		if options.KerberosClient, err = kerberosClient(); err != nil {
			return options, api.Failf(api.CauseRequest, "hdfs://%s needs a Kerberos ticket, from kinit, in a file: %v", host, err)
		}
		return options, nil
	}
	if options.User = os.Getenv("HADOOP_USER_NAME"); options.User == "" {
		account, err := user.Current()
		if err != nil {
			return options, api.Failf(api.CauseRequest, "hdfs://%s needs a user's name: set HADOOP_USER_NAME (%v)", host, err)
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
