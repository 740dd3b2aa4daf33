<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" xmlns:qual="http://www.sbml.org/sbml/level3/version1/qual/version1" level="3" version="1" qual:required="true">
  <model id="stored" name="stored">
    <annotation>
      <netuq:network xmlns:netuq="urn:netuq:network:1">{&quot;name&quot;: &quot;stored&quot;, &quot;dialect&quot;: &quot;netflux&quot;,
&quot;species&quot;: [
{&quot;id&quot;: &quot;A&quot;},
{&quot;id&quot;: &quot;C&quot;, &quot;y0&quot;: 0.2},
{&quot;id&quot;: &quot;B&quot;, &quot;tau&quot;: 3.0}],
&quot;reactions&quot;: [
{&quot;id&quot;: &quot;r1&quot;, &quot;reactants&quot;: [], &quot;product&quot;: &quot;A&quot;, &quot;w&quot;: 0.7},
{&quot;id&quot;: &quot;r2&quot;, &quot;reactants&quot;: [[&quot;A&quot;], [&quot;C&quot;, [&quot;not&quot;, 1]]], &quot;product&quot;: &quot;B&quot;, &quot;EC50&quot;: 0.4},
{&quot;id&quot;: &quot;r3&quot;, &quot;reactants&quot;: [[&quot;A&quot;, &quot;B&quot;, [&quot;or&quot;, 2]], [&quot;C&quot;, [&quot;not&quot;, 1]]], &quot;product&quot;: &quot;C&quot;}]}</netuq:network>
    </annotation>
    <listOfCompartments>
      <compartment id="cell" constant="true"/>
    </listOfCompartments>
    <qual:listOfQualitativeSpecies>
      <qual:qualitativeSpecies qual:id="A" qual:compartment="cell" qual:constant="true" qual:name="A" qual:initialLevel="1" qual:maxLevel="1"/>
      <qual:qualitativeSpecies qual:id="C" qual:compartment="cell" qual:constant="false" qual:name="C" qual:initialLevel="0" qual:maxLevel="1"/>
      <qual:qualitativeSpecies qual:id="B" qual:compartment="cell" qual:constant="false" qual:name="B" qual:initialLevel="0" qual:maxLevel="1"/>
    </qual:listOfQualitativeSpecies>
    <qual:listOfTransitions>
      <qual:transition qual:id="tr_C">
        <qual:listOfInputs>
          <qual:input qual:qualitativeSpecies="A" qual:transitionEffect="none" qual:sign="positive"/>
          <qual:input qual:qualitativeSpecies="B" qual:transitionEffect="none" qual:sign="positive"/>
          <qual:input qual:qualitativeSpecies="C" qual:transitionEffect="none" qual:sign="negative"/>
        </qual:listOfInputs>
        <qual:listOfOutputs>
          <qual:output qual:qualitativeSpecies="C" qual:transitionEffect="assignmentLevel"/>
        </qual:listOfOutputs>
        <qual:listOfFunctionTerms>
          <qual:defaultTerm qual:resultLevel="0"/>
          <qual:functionTerm qual:resultLevel="1">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              
<apply><and/>
<apply><or/><apply><eq/><ci>A</ci><cn type="integer">1</cn></apply><apply><eq/><ci>B</ci><cn type="integer">1</cn></apply></apply>
<apply><not/><apply><eq/><ci>C</ci><cn type="integer">1</cn></apply></apply></apply>
            </math>
          </qual:functionTerm>
        </qual:listOfFunctionTerms>
      </qual:transition>
      <qual:transition qual:id="tr_B">
        <qual:listOfInputs>
          <qual:input qual:qualitativeSpecies="A" qual:transitionEffect="none" qual:sign="positive"/>
          <qual:input qual:qualitativeSpecies="C" qual:transitionEffect="none" qual:sign="negative"/>
        </qual:listOfInputs>
        <qual:listOfOutputs>
          <qual:output qual:qualitativeSpecies="B" qual:transitionEffect="assignmentLevel"/>
        </qual:listOfOutputs>
        <qual:listOfFunctionTerms>
          <qual:defaultTerm qual:resultLevel="0"/>
          <qual:functionTerm qual:resultLevel="1">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              
<apply><and/><apply><eq/><ci>A</ci><cn type="integer">1</cn></apply>
<apply><not/><apply><eq/><ci>C</ci><cn type="integer">1</cn></apply></apply></apply>
            </math>
          </qual:functionTerm>
        </qual:listOfFunctionTerms>
      </qual:transition>
    </qual:listOfTransitions>
  </model>
</sbml>
