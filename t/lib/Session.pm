# A Session is a connection to a test server that speaks PostgreSQL's wire protocol itself, without libpq.
# A test can therefore stop between any two messages, or send a sequence of messages that libpq never would.
#
# The methods that send a message do not wait for an answer. They return the session, so that calls can be chained:
#
#     $session->parse($sql)->bind->execute->sync->finish;
package Session;

use strict;
use warnings;
use IO::Socket;

my $PROTOCOL_VERSION = 3 << 16;    # version 3.0

# ---- Connecting and disconnecting ----

# Connects to the node, and waits until the server is ready for a query. The options are start-up parameters, such as
# user, database or any setting. The option no_wait => 1 returns as soon as the start-up packet has been sent.
sub new
{
	my ($class, $node, %options) = @_;
	my $no_wait = delete $options{no_wait};
	my $self = bless { socket => open_socket($node), rows => [], error => undef }, $class;

	my %parameters = (user => scalar getpwuid($>), database => 'postgres', %options);
	my $body = pack('N', $PROTOCOL_VERSION);
	$body .= "$_\0$parameters{$_}\0" for sort keys %parameters;
	$body .= "\0";
	$self->write_bytes(pack('N', 4 + length $body) . $body);

	$self->finish unless $no_wait;
	return $self;
}

# Connects a socket to the node: a Unix-domain socket if the node's host is a directory, and otherwise a TCP socket.
sub open_socket
{
	my ($node) = @_;
	my $host = $node->host;
	my $port = $node->port;
	my $socket =
	  $host =~ m{^/}
	  ? IO::Socket::UNIX->new(Peer => "$host/.s.PGSQL.$port")
	  : IO::Socket::INET->new("$host:$port");
	die "cannot connect: $!" unless $socket;
	return $socket;
}

# Returns the pid of the session's backend, which is known once the server has accepted the login.
sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

# Sends Terminate and closes the socket. The backend may still be running when this method returns.
sub close
{
	my ($self) = @_;
	$self->message('X', '');
	return $self->hang_up;
}

# Closes the socket without sending Terminate, as a client that has crashed would.
sub hang_up
{
	my ($self) = @_;
	return CORE::close $self->{socket};
}

# ---- Sending messages ----

# Sends raw bytes. If the backend has exited, this method does not fail; the next read reports the lost connection.
sub write_bytes
{
	my ($self, $bytes) = @_;
	local $SIG{PIPE} = 'IGNORE';
	print { $self->{socket} } $bytes;
	return $self;
}

# Sends one message, given its type letter and its body.
sub message
{
	my ($self, $type, $body) = @_;
	return $self->write_bytes($type . pack('N', 4 + length $body) . $body);
}

# Sends the SQL in a Query message of the simple protocol, without waiting for the result. finish() or outcome() reads
# the result.
sub start
{
	my ($self, $sql) = @_;
	return $self->message('Q', "$sql\0");
}

# Sends Parse, which prepares the SQL under the given name or, by default, as the unnamed statement.
sub parse
{
	my ($self, $sql, $statement_name) = @_;
	my $parameter_type_count = 0;
	return $self->message('P', pack('Z* Z* n', $statement_name // '', $sql, $parameter_type_count));
}

# Sends Bind for the unnamed portal. $statement_name and @values are as for bind_portal.
sub bind
{
	my ($self, $statement_name, @values) = @_;
	return $self->bind_portal('', $statement_name, @values);
}

# Sends Bind, which makes a portal from a prepared statement (by default the unnamed statement) and the values of the
# statement's parameters. Values and results are in text format.
sub bind_portal
{
	my ($self, $portal, $statement_name, @values) = @_;
	my $names = pack('Z* Z*', $portal, $statement_name // '');
	my $no_format_codes = pack('n', 0);
	my $parameters = pack('n/(N/a)', @values);    # the number of values, and then the length and bytes of each

	# The first list of format codes is for the parameters, and the second is for the result columns.
	return $self->message('B', $names . $no_format_codes . $parameters . $no_format_codes);
}

# Sends Execute, which runs a portal (by default the unnamed portal). A $max_rows of 0, the default, means no limit.
sub execute
{
	my ($self, $portal, $max_rows) = @_;
	return $self->message('E', pack('Z* N', $portal // '', $max_rows // 0));
}

# Sends Flush, which makes the server send the answers that it has buffered.
sub flush
{
	my ($self) = @_;
	return $self->message('H', '');
}

# Sends Sync, which ends a series of extended-protocol messages. The server answers with ReadyForQuery.
sub sync
{
	my ($self) = @_;
	return $self->message('S', '');
}

# ---- Reading messages ----

# Returns the values in the body of a DataRow message, with the string 'NULL' for a null. This is not a method.
sub columns
{
	my ($body) = @_;
	my @values;
	my $offset = 2;    # skips the number of columns
	while ($offset < length $body)
	{
		my $length = unpack 'l>', substr($body, $offset, 4);
		$offset += 4;
		if ($length < 0)
		{
			push @values, 'NULL';
		}
		else
		{
			push @values, substr($body, $offset, $length);
			$offset += $length;
		}
	}
	return @values;
}

# Sets a callback, which is called with the type and the body of each message that the session reads afterwards.
sub on_message
{
	my ($self, $callback) = @_;
	$self->{on_message} = $callback;
	return $self;
}

# Reads one message, and returns its type and its body. Returns an empty list at the end of the connection.
sub read_message
{
	my ($self) = @_;
	my $header_length = 5;    # the type letter, and a four-byte length that counts itself
	my $bytes_read = read($self->{socket}, my $header, $header_length) // 0;
	return if $bytes_read != $header_length;

	my ($type, $length) = unpack 'a N', $header;
	read($self->{socket}, my $body, $length - 4);
	return ($type, $body);
}

# Stores the pid, the row or the error that a message from the server contains. Other messages are ignored.
sub store_message
{
	my ($self, $type, $body) = @_;
	if ($type eq 'K')    # BackendKeyData
	{
		$self->{pid} = unpack 'N', $body;
	}
	elsif ($type eq 'D')    # DataRow
	{
		push @{ $self->{rows} }, join('|', columns($body));
	}
	elsif ($type eq 'E')    # ErrorResponse
	{
		# Each field is a code letter and a string. M is the message, and H is the hint.
		my @message_and_hint = $body =~ /\0[MH]([^\0]*)/g;
		$self->{error} = join ' ', @message_and_hint;
	}
	return;
}

# Reads messages up to and including the first of the given type, and returns the session. If the connection ends
# first and the server has sent no error, the session's error becomes 'connection lost'. Dies after the test timeout.
sub read_until
{
	my ($self, $wanted_type) = @_;
	local $SIG{ALRM} = sub { die "the server did not answer" };
	alarm($ENV{PG_TEST_TIMEOUT_DEFAULT} // 180);
	while (1)
	{
		my ($type, $body) = $self->read_message;
		if (!defined $type)
		{
			$self->{error} //= 'connection lost';
			last;
		}
		$self->{on_message}->($type, $body) if $self->{on_message};
		$self->store_message($type, $body);
		last if $type eq $wanted_type;
	}
	alarm 0;
	return $self;
}

# Waits for ReadyForQuery, and returns two values: the rows and the error (or undef) that have arrived since the last
# call. The rows are one string, formatted as by psql -At, except that a null is spelled NULL.
sub outcome
{
	my ($self) = @_;
	$self->read_until('Z');
	my $rows = join "\n", @{ $self->{rows} };
	$self->{rows} = [];
	my $error = delete $self->{error};
	return ($rows, $error);
}

# Waits for ReadyForQuery, and returns the rows as outcome() formats them. Dies if there was an error.
sub finish
{
	my ($self) = @_;
	my ($rows, $error) = $self->outcome;
	die "query failed: $error" if defined $error;
	return $rows;
}

# ---- Running queries ----

# Runs SQL over the simple protocol, and returns the rows as outcome() formats them. Dies if the SQL fails.
sub query
{
	my ($self, $sql) = @_;
	return $self->start($sql)->finish;
}

# Runs SQL over the simple protocol, and returns the message and hint of the error that it raises, or 'no error'.
sub error_of
{
	my ($self, $sql) = @_;
	my (undef, $error) = $self->start($sql)->outcome;
	return $error // 'no error';
}

# Runs SQL over the simple protocol, and discards its rows and its error.
sub query_ignoring_error
{
	my ($self, $sql) = @_;
	$self->start($sql)->outcome;
	return;
}

1;
