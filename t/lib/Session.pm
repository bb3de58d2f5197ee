# A connection that speaks the wire protocol itself, so that a test can stop between any two messages.
package Session;

use strict;
use warnings;
use IO::Socket;

# Options: user, database and any other start-up parameter; no_wait => 1 returns before the server is ready.
sub new
{
	my ($class, $node, %options) = @_;
	my $no_wait = delete $options{no_wait};
	my ($host, $port) = ($node->host, $node->port);
	my $socket = $host =~ m{^/} ? IO::Socket::UNIX->new(Peer => "$host/.s.PGSQL.$port") : IO::Socket::INET->new("$host:$port");
	$socket or die "cannot connect: $!";
	my $self = bless { socket => $socket, rows => [], error => undef }, $class;
	my $body = pack('N', 3 << 16) . join('', map { "$_\0" } %{ { user => scalar getpwuid($>), database => 'postgres', %options } }) . "\0";
	$self->write_bytes(pack('N', 4 + length $body) . $body);
	$self->finish unless $no_wait;
	return $self;
}

sub pid { return $_[0]{pid}; }

sub write_bytes
{
	my ($self, $bytes) = @_;
	local $SIG{PIPE} = 'IGNORE';    # the next read tells of a backend that has gone
	print { $self->{socket} } $bytes;
	return $self;
}

sub message
{
	my ($self, $type, $body) = @_;
	return $self->write_bytes($type . pack('N', 4 + length $body) . $body);
}

# These send, and do not wait.
sub start { return $_[0]->message('Q', "$_[1]\0"); }
sub parse { return $_[0]->message('P', pack('Z*Z*n', $_[2] // '', $_[1], 0)); }
sub execute { return $_[0]->message('E', pack('Z*N', $_[1] // '', $_[2] // 0)); }    # a portal, and the most rows
sub flush { return $_[0]->message('H', ''); }
sub sync { return $_[0]->message('S', ''); }
sub bind { return shift->bind_portal('', @_); }

sub bind_portal
{
	my ($self, $portal, $name, @values) = @_;
	return $self->message('B', pack('Z*Z*n n/(N/a) ', $portal, $name // '', 0, @values) . pack('n', 0));
}

sub columns
{
	my ($body) = @_;
	my @columns;
	for (my $at = 2; $at < length $body;)
	{
		my $length = unpack 'l>', substr($body, $at, 4);
		push @columns, $length < 0 ? 'NULL' : substr($body, $at + 4, $length);
		$at += 4 + ($length < 0 ? 0 : $length);
	}
	return @columns;
}

# From now on the code is given the type and the body of each message that is read.
sub on_message { $_[0]{on_message} = $_[1]; return $_[0]; }

# Reads up to a message of this type, or to the end of the connection.
sub read_until
{
	my ($self, $wanted) = @_;
	local $SIG{ALRM} = sub { die "the server did not answer" };
	alarm($ENV{PG_TEST_TIMEOUT_DEFAULT} // 180);
	while ((read($self->{socket}, my $head, 5) // 0) == 5)
	{
		my ($type, $length) = unpack 'aN', $head;
		read $self->{socket}, my $body, $length - 4;
		$self->{on_message}->($type, $body) if $self->{on_message};
		$self->{pid} = unpack 'N', $body if $type eq 'K';
		push @{ $self->{rows} }, join '|', columns($body) if $type eq 'D';
		$self->{error} = join ' ', $body =~ /\0[MH]([^\0]*)/g if $type eq 'E';
		alarm 0, return $self if $type eq $wanted;
	}
	alarm 0;
	$self->{error} //= 'connection lost';
	return $self;
}

# Waits for the server to be ready, and returns the rows as psql -At would, with NULL spelled out.
sub finish
{
	my ($self) = @_;
	my ($rows, $error) = $self->outcome;
	die "query failed: $error" if defined $error;
	return $rows;
}

sub outcome
{
	my ($self) = @_;
	$self->read_until('Z');
	return (join("\n", splice @{ $self->{rows} }), delete $self->{error});
}

sub query { return $_[0]->start($_[1])->finish; }

# The message and hint of the error that a query raises.
sub error_of { return ($_[0]->start($_[1])->outcome)[1] // 'no error'; }

sub close
{
	my ($self) = @_;
	return $self->message('X', '')->hang_up;
}

sub hang_up { return CORE::close $_[0]{socket}; }

1;
