"""Chains: small elements that know only their input and output, joined as in GStreamer."""

from crawlproj.chain.element import Element, Ending, OptionError, Sink, Wrapper
from crawlproj.chain.elements.control import Dispatcher, Retry
from crawlproj.chain.elements.extraction import If, Record, RegexParser, Select
from crawlproj.chain.elements.fetching import GetPage
from crawlproj.chain.elements.lists import ReadUrls
from crawlproj.chain.elements.sinks import FileOutput, Print, SaveResult
from crawlproj.chain.graph import Chain
from crawlproj.chain.parser import parse_chain
from crawlproj.chain.running import outputs
from crawlproj.chain.values import InputError, To, Value

__all__ = [
    "Chain",
    "Dispatcher",
    "Element",
    "Ending",
    "FileOutput",
    "GetPage",
    "If",
    "InputError",
    "OptionError",
    "Print",
    "ReadUrls",
    "Record",
    "RegexParser",
    "Retry",
    "SaveResult",
    "Select",
    "Sink",
    "To",
    "Value",
    "Wrapper",
    "outputs",
    "parse_chain",
]
