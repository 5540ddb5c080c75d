package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/internal/version"
)

func newServe() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve guests, the operator's API and the page on one port",
		Long: `Serve guests (gRPC or HTTP), the operator's API and the page on one port.

Secrets come from the environment. The first three are generated into the data
folder when they are unset.

  CLAWGUEST_HUB_SECRET          the key that guest tokens are derived from
  CLAWGUEST_OPERATOR_TOKEN      grants access to the page and the API
  CLAWGUEST_WEBHOOK_SECRET      signs the webhook's requests
  CLAWGUEST_HUB_SECRET_PREVIOUS an earlier key, whose tokens still count
  CLAWGUEST_VIEWER_TOKEN        grants access that only reads
  CLAWGUEST_WEBHOOK_URL         gets a POST when a guest fails or recovers
  CLAWGUEST_ELASTICCLAW_URL     the ElasticClaw hub that Retry goes through
  CLAWGUEST_ELASTICCLAW_TOKEN   a user's token for that hub`,
		Example: `  clawguest-hub serve
  clawguest-hub serve --listen :7070 --tls-cert hub.crt --tls-key hub.key --data /var/lib/clawguest-hub
  clawguest-hub serve --listen :7070 --behind-tls-proxy --database postgres://clawguest@db/clawguest
  clawguest-hub serve --listen :7070 --tls-cert hub.crt --tls-key hub.key --kubernetes --kubernetes-namespace agents`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return serve(command, flags) },
	}
	addDataFlag(command)
	addDatabaseFlag(command, "be one of several replicas on the PostgreSQL database at `URL`")
	set := command.Flags()
	set.StringVar(&flags.listen, "listen", "127.0.0.1:7070", "listen on `HOST:PORT`; port 0 picks a free one, and any address but loopback needs --tls-cert or --behind-tls-proxy")
	set.StringVar(&flags.publicURL, "public-url", "", "the `URL` at which people reach the page, for links in webhooks (default "+publicURLVariable+", else the address that it listens on)")
	set.StringVar(&flags.certFile, "tls-cert", "", "serve TLS with the certificate chain in this PEM `FILE`")
	set.StringVar(&flags.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	set.BoolVar(&flags.behindTLSProxy, "behind-tls-proxy", false, "serve other machines without TLS, because a proxy or a service mesh adds it")
	set.String(logFormatFlag, "text", "log as `FORMAT`: text or json")
	set.DurationVar(&flags.limits.OfflineAfter, "offline-after", 15*time.Second, "how long without a heartbeat before a guest is offline")
	set.DurationVar(&flags.limits.KeepFor, "keep-for", 30*24*time.Hour, "how long to keep history and inactive guests")
	set.DurationVar(&flags.limits.AttentionFor, "attention-for", 24*time.Hour, "how long a dead or offline guest needs attention, unless it is acknowledged")
	set.DurationVar(&flags.limits.SettleAfter, "settle-after", 30*time.Second, "how long an agent must stay up after a crash before it has recovered; a crash loop needs longer")
	set.IntVar(&flags.limits.MaxGuests, "max-guests", 50_000, "refuse new runs beyond `N` living guests")
	set.IntVar(&flags.limits.MaxFacts, "max-facts", 1000, "keep at most `N` failures, warnings, checks and processes in a guest's status")
	set.IntVar(&flags.limits.KeepReports, "keep-reports", 2000, "keep the latest `N` reports of each sandbox")
	set.IntVar(&flags.limits.Rate, "rate", 50, "take `N` reports a second from each guest")
	set.IntVar(&flags.limits.Burst, "burst", 1000, "take `N` reports from a guest before --rate applies")
	set.DurationVar(&flags.drain, "drain", 0, "how long to keep serving after SIGTERM, while /readyz fails (default 3s with --database)")
	set.BoolVar(&flags.webhookCleartext, "webhook-cleartext", false, "allow sending a password or a query in the webhook's URL to another machine over http://")
	set.BoolVar(&flags.elasticClawCleartext, "elasticclaw-cleartext", false, "allow sending ElasticClaw's token to another machine over http://")
	flags.kubernetes.add(set)
	return command
}

func serve(command *cobra.Command, flags serveFlags) error {
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)
	// Keep running if the reader of the output exits.
	signal.Ignore(syscall.SIGPIPE)

	log, err := startLog(command)
	if err != nil {
		return err
	}
	config, err := flags.config(log)
	if err != nil {
		return err
	}
	if err := flags.kubernetes.configure(&config, command.Flags()); err != nil {
		return err
	}
	config.Database, err = databaseURL(command)
	if err != nil {
		return err
	}
	if config.Database != "" && !command.Flag("drain").Changed {
		config.Drain = replicaDrain
	}
	// A replica with all its secrets in the environment needs no folder, and so no disk that it can write to.
	if config.Database == "" || lacksSecrets(config) {
		config.Data, err = openData(command)
		if err != nil {
			return err
		}
	}
	return failed(run(ctx, command, flags.listen, config))
}

// replicaDrain is long enough for a load balancer that checks each second.
const replicaDrain = 3 * time.Second

func run(ctx context.Context, command *cobra.Command, address string, config hub.Config) error {
	if config.Database == "" {
		lock, err := config.Data.Lock()
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot %w; name another address with --listen", err)
	}
	defer listener.Close()
	config.PublicURL = cmp.Or(config.PublicURL, ownURL(listener.Addr().(*net.TCPAddr), config.TLS != nil))
	operator, err := loadSecrets(&config)
	if err != nil {
		return err
	}
	h, err := hub.Open(context.WithoutCancel(ctx), config)
	if err != nil {
		return err
	}
	if logsJSON(command) {
		config.Log.Info("the hub is listening", "version", version.Version(), "address", listener.Addr().String(), "tls", config.TLS != nil, "operator_token_in", operator.Source)
	} else {
		printBanner(command.OutOrStdout(), listener.Addr().(*net.TCPAddr), config, operator)
	}
	return errors.Join(h.Serve(ctx, listener.(*net.TCPListener)), h.Close())
}

// printBanner prints the hub's address and how to sign in. To keep the token out of
// logs, it is shown only when it is new and out is a terminal.
func printBanner(out io.Writer, address *net.TCPAddr, config hub.Config, operator datadir.Secret) {
	page, guests := url.URL{Scheme: "https", Host: address.String()}, "grpcs"
	if config.TLS == nil {
		page.Scheme, guests = "http", "grpc"
	}
	fmt.Fprintf(out, "clawguest-hub %s is listening on %s\n", version.Version(), &page)
	if address.IP.IsUnspecified() {
		page.Host = fmt.Sprint("localhost:", address.Port)
	}
	if config.Database == "" {
		fmt.Fprintf(out, "  data     %s\n", config.Data)
	} else {
		fmt.Fprintln(out, "  data     in PostgreSQL, shared with other replicas")
	}
	fmt.Fprintf(out, "  guests   CLAWGUEST_HUB=%s://%s, and a token from: %s ID\n", guests, page.Host, config.Enrolment.TokenCommand)
	fmt.Fprintf(out, "  sign in  at %s/ with the operator token in %s\n", &page, operator.Source)
	if file, ok := out.(*os.File); ok && operator.Generated && term.IsTerminal(int(file.Fd())) {
		fmt.Fprintf(out, "           or open %s/#token=%s\n", &page, operator.Value)
	}
}
