# pg_fastps, against the real ps given the same arguments.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('as_ps');
my @sessions = map { session($node) } 1 .. 3;
$sessions[0]->query('BEGIN');
$sessions[1]->query('SELECT count(*) FROM generate_series(1, 300000)');
my ($one, $two) = map { $_->pid } @sessions;
my $postmaster = $node->{_pid};
wait_until('only the sessions are left', sub { 3 == grep { kernel_title($_) =~ /\[local\]/ } postmaster_children($node) });
my %ours = map { $_ => 1 } $postmaster, postmaster_children($node);
my $all = join ',', sort keys %ours;
my $user = getpwuid $>;

# The real ps also lists other processes; $pid_column says how to drop their lines. Figures such as %CPU move
# between two runs, so the outputs need only agree at some moment.
sub same
{
	my ($arguments, $pid_column) = @_;
	my @arguments = ref $arguments ? @$arguments : split ' ', $arguments;
	my ($theirs, $mine);
	for (1 .. 300)
	{
		my ($out, undef, $status) = run_program('ps', @arguments);
		$out = join '', grep { my $pid = (split)[$pid_column]; $pid !~ /^\d+$/ || $ours{$pid} } split /^/, $out if defined $pid_column;
		$theirs = "$out\nstatus $status";
		($out, my $err, $status) = fastps($node, @arguments);
		$mine = "$out$err\nstatus $status";
		s/ +$//mg for $mine, $theirs;    # the kernel's title has a trailing blank where there is no activity
		last if $mine eq $theirs;
	}
	return is($mine, $theirs, "ps @arguments");
}

same($_, 1) for 'aux', 'auxww', '-aux', '-ef', '-e -f', '-efww', 'aux --no-headers', "-fu $user", '-fC postgres';
same($_, 0) for '-e', '-A', 'ax', 'axo pid,stat,args', '-axo pid,comm', '-eo pid,ppid,user', "-u $user", "-U $>", '-C postgres';
same("-p $all -o $_")
  for 'pid,ppid,user,pcpu,pmem,vsz,rss,tty,stat,start,time,etime,comm,args',
  'tgid,uname,euser,uid,euid,%cpu,%mem,vsize,rssize,rsz,tt,tname,state,s,ni,nice,pgid,sid,c',
  'lstart,bsdstart,start_time,stime,cputime,times,cputimes,bsdtime,etimes,ucomm,ucmd,cmd,command',
  'pid=', 'pid=,args=', 'args,pid', 'pid=,args', 'pid=PROCESS_NUMBER,comm=X,rss', 'pid:12,args:14,user:3,rss:2,stat', 'pid -o args';
same($_)
  for "-p $one", "-p$one,$two", [ '-p', "$two $one" ], "--pid=$one -p $two", "$one", "p $one $two", "up $one", "-fp $one", "-f $one",
  "-opid= -p $one", "--format=pid,args --pid $one", "-p $all --no-headers", "-p $all --no-heading", "hp $one", "-o pid,rss $one",
  "--ppid $postmaster", "--ppid $postmaster -p $postmaster -o pid,ppid";
same("-p $all -o pid,rss,args $_") for map { "--sort$_" } '=-pid', ' -rss', '=+vsz,-pid', '=args', '=-start_time,pid', '=user,-time';
same("-p $all $_") for '-f --forest', '-o pid,args --forest', '-H', '-o pid,comm --forest --sort=-pid', 'uf', 'o pid k-pid';
same("--ppid $postmaster -o pid,args --forest");
same("-p $all $_") for 'u --cols 90', 'u --width=40', 'uw --columns 70', '-o args,args --cols 20';
{
	local $ENV{COLUMNS} = 75;
	same("-p $all $_") for 'u', '-f', '-fw', '-fww';
}
same($_) for '-p 4194303', '-p 4194303 -o pid=', '-C nothing_like_it', "--ppid $one";

my @plain = split /\n/, fastps($node);
like(shift @plain, qr/^ *PID +AGE COMMAND$/, 'without arguments: a header');
is_deeply({ map { /^ *(\d+) +\S+ (.*)/ } @plain }, { map { $_ => kernel_title($_) } postmaster_children($node) }, '... and the title of every child');

# So many are read on several cores, unless they are picked by pid.
$node->append_conf('postgresql.conf', 'max_connections = 260');
$node->restart;
@sessions = map { session($node) } 1 .. 250;
same([ '-o', 'pid,stat,vsz,rss,lstart', '-p', join ',', map { $_->pid } @sessions ]);
same("--ppid $node->{_pid} -o $_") for 'pid,stat,vsz,rss,lstart', 'pid,vsz', 'pid --sort=-rss,pid';

done_testing();
