from teammates.commands.spec import Arg, Section

JOIN_OPTIONS: tuple[Arg, ...] = ()
SECTION = Section("Machines", ())
