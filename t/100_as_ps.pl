# Tests that pg_fastps can replace ps. Both programs are run with the same arguments, and must print the same output
# for the processes of the test's server. A "title" is the command line that ps shows for a process.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# Three sessions differ in their titles and in their use of memory.
my $node = start_node('as_ps');
my @sessions = map { session($node) } 1 .. 3;
$sessions[0]->query('BEGIN');
$sessions[1]->query('SELECT count(*) FROM generate_series(1, 300000)');
wait_until(
	'the three sessions are the only client backends',
	sub {
		my @backends = grep { kernel_title($_) =~ /\[local\]/ } postmaster_children($node);
		return @backends == 3;
	});

my $first_pid = $sessions[0]->pid;
my $second_pid = $sessions[1]->pid;
my $postmaster_pid = $node->{_pid};
my %is_server_pid = map { $_ => 1 } $postmaster_pid, postmaster_children($node);
my $server_pids = join ',', sort keys %is_server_pid;
my $user_name = getpwuid $>;

# Removes the lines of other programs' processes from the output of ps. The header stays.
sub keep_server_processes
{
	my ($listing, $pid_column) = @_;
	my $filtered = '';
	for my $line (split /^/, $listing)
	{
		my @fields = split ' ', $line;
		my $pid = $fields[$pid_column];
		my $is_header = $pid !~ /^\d+$/;
		$filtered .= $line if $is_header || $is_server_pid{$pid};
	}
	return $filtered;
}

# Checks that pg_fastps behaves as ps does. The arguments are a string of words, or a reference to an array.
#
# Options:
#   pid_column  The index of the pid column, from 0. If given, other programs' processes are removed from ps's output.
#   name        Describes the arguments in the names of the assertions.
sub compare_with_ps
{
	my ($arguments, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @arguments = ref $arguments ? @$arguments : split(' ', $arguments);
	my $name = $options{name} // "@arguments";

	# Figures such as %CPU change between two runs, so the programs need to agree in only one of many attempts.
	my ($ps_output, $ps_status, $output, $errors, $status);
	for (1 .. 300)
	{
		($ps_output, undef, $ps_status) = run_program('ps', @arguments);
		($output, $errors, $status) = fastps($node, @arguments);
		$ps_output = keep_server_processes($ps_output, $options{pid_column}) if defined $options{pid_column};

		# The kernel's title has a trailing blank if the process shows no activity.
		$ps_output =~ s/ +$//mg;
		$output =~ s/ +$//mg;
		last if $output eq $ps_output && $errors eq '' && $status == $ps_status;
	}
	is($output, $ps_output, "pg_fastps prints the same output as ps for: $name");
	is($status, $ps_status, "pg_fastps has the same exit status as ps for: $name");
	is($errors, '', "pg_fastps prints no error for: $name");
	return;
}

# These arguments also select processes of other programs. The first list prints the user and then the pid, and the
# second list prints the pid first.
for my $arguments ('aux', 'auxww', '-aux', '-ef', '-e -f', '-efww', 'aux --no-headers', "-fu $user_name",
	'-fC postgres')
{
	compare_with_ps($arguments, pid_column => 1);
}
for my $arguments ('-e', '-A', 'ax', 'axo pid,stat,args', '-axo pid,comm', '-eo pid,ppid,user', "-u $user_name",
	"-U $>", '-C postgres')
{
	compare_with_ps($arguments, pid_column => 0);
}

# -o accepts the columns of ps under their various names, with custom headers and widths.
my @formats = (
	'pid,ppid,user,pcpu,pmem,vsz,rss,tty,stat,start,time,etime,comm,args',
	'tgid,uname,euser,uid,euid,%cpu,%mem,vsize,rssize,rsz,tt,tname,state,s,ni,nice,pgid,sid,c',
	'lstart,bsdstart,start_time,stime,cputime,times,cputimes,bsdtime,etimes,ucomm,ucmd,cmd,command',
	'pid=',
	'pid=,args=',
	'args,pid',
	'pid=,args',
	'pid=PROCESS_NUMBER,comm=X,rss',
	'pid:12,args:14,user:3,rss:2,stat',
	'pid -o args');
compare_with_ps("-p $server_pids -o $_") for @formats;

# Processes can be selected by pid or by parent, in the UNIX, BSD and GNU styles of options.
my @selections = (
	"-p $first_pid",
	"-p$first_pid,$second_pid",
	[ '-p', "$second_pid $first_pid" ],
	"--pid=$first_pid -p $second_pid",
	"$first_pid",
	"p $first_pid $second_pid",
	"up $first_pid",
	"-fp $first_pid",
	"-f $first_pid",
	"-opid= -p $first_pid",
	"--format=pid,args --pid $first_pid",
	"-p $server_pids --no-headers",
	"-p $server_pids --no-heading",
	"hp $first_pid",
	"-o pid,rss $first_pid",
	"--ppid $postmaster_pid",
	"--ppid $postmaster_pid -p $postmaster_pid -o pid,ppid");
compare_with_ps($_) for @selections;

# Processes can be sorted, or arranged as a tree.
for my $order ('--sort=-pid', '--sort -rss', '--sort=+vsz,-pid', '--sort=args', '--sort=-start_time,pid',
	'--sort=user,-time')
{
	compare_with_ps("-p $server_pids -o pid,rss,args $order");
}
for my $layout ('-f --forest', '-o pid,args --forest', '-H', '-o pid,comm --forest --sort=-pid', 'uf', 'o pid k-pid')
{
	compare_with_ps("-p $server_pids $layout");
}
compare_with_ps("--ppid $postmaster_pid -o pid,args --forest");

# The width of the output comes from an option, or from the environment.
for my $layout ('u --cols 90', 'u --width=40', 'uw --columns 70', '-o args,args --cols 20')
{
	compare_with_ps("-p $server_pids $layout");
}
for my $layout ('u', '-f', '-fw', '-fww')
{
	local $ENV{COLUMNS} = 75;
	compare_with_ps("-p $server_pids $layout", name => "-p $server_pids $layout, with COLUMNS=75");
}

# These selections match no process. 4194303 is the highest pid that Linux can assign, so it is almost never in use.
compare_with_ps($_) for '-p 4194303', '-p 4194303 -o pid=', '-C no_such_program', "--ppid $first_pid";

# Without arguments, pg_fastps differs from ps: it lists the children of the postmaster.
my ($header, @lines) = split /\n/, scalar fastps($node);
like($header, qr/^ *PID +AGE COMMAND$/, 'the default listing has the columns PID, AGE and COMMAND');
my %listed_titles = map { /^ *(\d+) +\S+ (.*)/ } @lines;
my %kernel_titles = map { $_ => kernel_title($_) } postmaster_children($node);
is_deeply(\%listed_titles, \%kernel_titles, 'the default listing has the title of every child of the postmaster');

# A long listing must match too, whether its 250 backends are selected by pid or by parent.
$node->append_conf('postgresql.conf', 'max_connections = 260');
$node->restart;
@sessions = map { session($node) } 1 .. 250;
my $session_pids = join ',', map { $_->pid } @sessions;
compare_with_ps("-o pid,stat,vsz,rss,lstart -p $session_pids", name => '-o pid,stat,vsz,rss,lstart -p, with 250 pids');
for my $format ('pid,stat,vsz,rss,lstart', 'pid,vsz', 'pid --sort=-rss,pid')
{
	compare_with_ps("--ppid $node->{_pid} -o $format");
}

done_testing();
