"""Stand-ins for packages that a framework imports but that hold no weights."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
import types


class _Anything(type):
    """A class that has every attribute, and works as a base class or a decorator."""

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _Anything(name, (), {"_stand_in": True})

    def __call__(cls, *args, **kwargs):
        if "_stand_in" not in vars(cls):
            return super().__call__(*args, **kwargs)
        return args[0] if len(args) == 1 and callable(args[0]) else cls

    def __getitem__(cls, key):
        return cls


class _Module(types.ModuleType):
    __version__ = "0.0.0"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, _Anything(name, (), {"_stand_in": True}))
        return vars(self)[name]


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, names):
        self.names = names

    def find_spec(self, name, path=None, target=None):
        if name.split(".")[0] in self.names:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return _Module(spec.name)

    def exec_module(self, module):
        pass


def stand_in_for(*names):
    sys.meta_path.append(_Finder({n for n in names if not importlib.util.find_spec(n)}))
